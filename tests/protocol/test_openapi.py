import json
import subprocess
import sys
from pathlib import Path

import jsonschema

from jupyter_sessions.host.http.routes import ROUTES

DOCS = Path(__file__).parents[2] / "docs"
DOCUMENT = json.loads((DOCS / "openapi.json").read_text())


def test_the_document_is_current():
    printed = subprocess.check_output([sys.executable, DOCS / "make_openapi.py"], text=True)
    assert json.loads(printed) == DOCUMENT, "Run: make api"


def test_every_operation_has_a_name_of_its_own_a_summary_and_valid_schemas():
    operations = [operation for path in DOCUMENT["paths"].values() for operation in path.values()]
    assert len({operation["operationId"] for operation in operations}) == len(ROUTES)
    for operation in operations:
        assert operation["summary"]
        bodies = operation.get("requestBody", {"content": {}})["content"].values()
        for part in [*operation["parameters"], *bodies]:
            jsonschema.Draft202012Validator.check_schema(part["schema"])
