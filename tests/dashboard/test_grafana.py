"""Grafana itself is not run. These check that what its panels ask for is in the API's answers."""

import json
from datetime import datetime
from functools import reduce
from pathlib import Path

import pytest
import yaml

from support.serving import client_of

PROVISIONING = Path(__file__).parents[2] / "deploy/grafana/provisioning"
DASHBOARD = json.loads((PROVISIONING / "dashboards/shadowatt.json").read_text())
VARIABLES = {
    "__from:date:iso": "2024-03-31T00:00:00.000Z",
    "__to:date:iso": "2024-04-01T00:00:00.000Z",
    **{variable["name"]: variable["current"]["value"] for variable in DASHBOARD["templating"]["list"]},
}
READERS = {"number": lambda value: value + 0, "string": str.strip, "timestamp": datetime.fromisoformat}


@pytest.mark.parametrize("panel", DASHBOARD["panels"], ids=lambda panel: panel["title"])
def test_a_panels_url_and_fields_exist(panel, cluster_run):
    client = client_of(cluster_run.folder)
    [source] = yaml.safe_load((PROVISIONING / "datasources/shadowatt.yaml").read_text())["datasources"]
    assert panel["datasource"] == {"type": source["type"], "uid": source["uid"]}
    [target] = panel["targets"]
    url = reduce(lambda url, name: url.replace(f"${{{name}}}", VARIABLES[name]), VARIABLES, target["url"])
    response = client.get(url)
    assert response.status_code == 200

    declared = client.get("/openapi.json").json()["paths"][response.url.path]["get"].get("parameters", [])
    assert set(response.url.params) <= {parameter["name"] for parameter in declared}
    row = response.json()[target["root_selector"]][0] if target["root_selector"] else response.json()
    for column in target["columns"]:
        assert READERS[column["type"]](reduce(dict.get, column["selector"].split("."), row)) is not None
    styled = {override["matcher"]["options"] for override in panel["fieldConfig"]["overrides"]}
    assert styled <= {column["text"] for column in target["columns"]}
