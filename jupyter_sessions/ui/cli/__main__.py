import gc
import sys


def main() -> int:
    gc.disable()  # Imports leave little garbage, and looking for it would slow both the start and the exit.
    from .main import main

    gc.freeze()
    gc.enable()
    return main()


if __name__ == "__main__":
    sys.exit(main())
