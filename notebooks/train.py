"""Train a network with one hidden layer to tell two spirals apart, in plain Python."""

import json
import math
import os
import random
import signal
import threading
from pathlib import Path

POINTS = 2000
HIDDEN = int(os.environ.get("HIDDEN", "32"))
RATE = float(os.environ.get("RATE", "0.02"))
EPOCHS = int(os.environ.get("EPOCHS", "15000"))
CHECKPOINT = Path(os.environ.get("CHECKPOINT", "checkpoint.json"))

Unit = list[float]  # Its weights from x and y, its bias, and its weight to the output.


def spirals() -> list[tuple[float, float, int]]:
    points = []
    for index in range(POINTS):
        label, radius = index % 2, random.uniform(0.2, 3)
        angle = 2.5 * radius + math.pi * label + random.gauss(0, 0.2)
        points.append((radius * math.cos(angle), radius * math.sin(angle), label))
    return points


def learn(units: list[Unit], x: float, y: float, label: int) -> float:
    """One step of gradient descent. It returns the loss before the step."""
    active = [math.tanh(a * x + b * y + bias) for a, b, bias, _ in units]
    guess = 0.5 + 0.5 * math.tanh(sum(unit[3] * h for unit, h in zip(units, active, strict=True)) / 2)
    step = RATE * (guess - label)
    for unit, h in zip(units, active, strict=True):
        back = step * unit[3] * (1 - h * h)
        unit[:] = unit[0] - back * x, unit[1] - back * y, unit[2] - back, unit[3] - step * h
    return -math.log(max(1e-9, guess if label else 1 - guess))


def main() -> None:
    random.seed(int(os.environ.get("SEED", "0")))
    points, units = spirals(), [[random.gauss(0, 1) for _ in range(4)] for _ in range(HIDDEN)]
    # Ctrl-C only asks for a stop, so that it cannot cut an update of the weights, or a line, in half.
    interrupted = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    for epoch in range(1, EPOCHS + 1):
        random.shuffle(points)
        print(f"epoch {epoch} loss {sum(learn(units, *point) for point in points) / POINTS:.4f}")
        if interrupted.is_set():
            print("Interrupted")
            break
    CHECKPOINT.write_text(json.dumps(units))
    print(f"Saved {CHECKPOINT}")


if __name__ == "__main__":
    main()
