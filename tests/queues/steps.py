from tests.support.waiting import eventually

UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"
UNTIL_IT_IS_SLEEP = "until ps -o comm= -p $! | grep -q sleep; do :; done"  # Until then it is a shell.


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def until_lines(path, count):
    return eventually(lambda: len(found := lines(path)) >= count and found, f"{count} lines in {path.name}")
