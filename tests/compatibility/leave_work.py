"""Run under a release, this leaves a half-done sweep, a paused queue, a watch and a capture.

`format-2/` is the store that it left under commit 7045870, without the sockets' folder, as after a reboot.
"""

import time
from pathlib import Path

import jupyter_sessions as js

js.run(command=r"printf 'a\r\n\377'; echo warned >&2", name="packed", capture=True, quiet=True)

js.queue("gpu", gpus=[1], paused=True)
js.submit(command="echo $A on $CUDA_VISIBLE_DEVICES", name="held", queue="gpu", env={"A": "kept"}, quiet=True)

Path("page.txt").write_text("first\n")
js.start(command="cat page.txt >> seen", name="page", watch=["page.txt"], quiet=True)

job = "echo $RATE >> ran; echo loss $RATE.5; [ $RATE != 2 ] || exit 3"
job += "; until [ $RATE = 1 -o -e go ]; do sleep 0.05; done"
over, metrics = {"RATE": [1, 2, 3, 4, 5]}, {"loss": r"loss (\S+)"}
batch = js.sweep(command=job, over=over, name="rates", jobs=1, metrics=metrics, wait=False, quiet=True)
while batch.rows()[2]["loss"] is None or not js.get("page").succeeded:
    time.sleep(0.05)
