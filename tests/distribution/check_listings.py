"""The MCP Bundle and the MCP Registry entry, held to their official validators and then started.

`make check-packages` runs this; `make test` does not. It needs Node.js, Go and a package index.
"""

import json
import subprocess
import zipfile
from pathlib import Path

import jsonschema
import pytest
from mcp import StdioServerParameters
from uv import find_uv_bin

from tests.support.agent import Agent
from tests.support.server import CHECKOUT, environment

# The registry's own source, which holds every version of the schema.
REGISTRY = "github.com/modelcontextprotocol/registry@v1.8.0"
ENTRY = json.loads((CHECKOUT / "server.json").read_text())


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """Packed by the official tool, which validates it, and unpacked as a host does."""
    folder = tmp_path_factory.mktemp("Application Support")
    subprocess.run([CHECKOUT / "bundle/build", folder / "kafkamcp.mcpb"], check=True)
    with zipfile.ZipFile(folder / "kafkamcp.mcpb") as archive:
        archive.extractall(folder / "unpacked bundle")
    return folder / "unpacked bundle"


@pytest.fixture
def config_file(kafka, tmp_path):
    def config_file(*clusters):
        path = tmp_path / "my clusters.json"
        blocks = {name: {"brokers": kafka.brokers} for name in clusters}
        path.write_text(json.dumps({"clusters": blocks}))
        return str(path)

    return config_file


def test_the_entry_fits_the_schema_that_it_names(tmp_path):
    module = subprocess.check_output(["go", "mod", "download", "-json", REGISTRY], cwd=tmp_path)
    folder = Path(json.loads(module)["Dir"], "internal/validators/schemas")
    schemas = [json.loads(file.read_text()) for file in folder.glob("*.json")]
    (schema,) = (schema for schema in schemas if schema["$id"] == ENTRY["$schema"])

    jsonschema.validate(ENTRY, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(ENTRY | {"name": "no-namespace"}, schema)


@pytest.mark.parametrize(
    ("clusters", "answers"), [(["prod"], {}), (["dev", "prod"], {"endpoint": "prod"})]
)
def test_a_host_starts_the_bundle(clusters, answers, bundle, config_file, topics, tmp_path):
    topic = topics.create()
    topics.produce(topic, ["1", "2"])
    launch = _filled_in(bundle, config_file=config_file(*clusters), **answers)

    with _start(launch["command"], launch["args"], launch["env"], tmp_path) as agent:
        assert agent.call("server_config")["endpoint"] == "prod"
        found = agent.call("search_messages", topic=topic, script="return value === 2")

    assert [match["offset"] for match in found["matches"]] == [1]


def test_a_registry_client_starts_the_entry(bundle, config_file, tmp_path):
    (package,) = ENTRY["packages"]
    (variable,), (option,) = package["environmentVariables"], package["packageArguments"]
    # The wheel stands in for the release on PyPI.
    (wheel,) = bundle.glob(f"{package['identifier']}-{package['version']}-*.whl")
    source = ["--from", str(wheel), "--constraints", str(CHECKOUT / "requirements.txt")]
    arguments = [*source, package["identifier"], option["name"], "prod"]
    variables = {variable["name"]: config_file("dev", "prod")}

    with _start(package["runtimeHint"], arguments, variables, tmp_path) as agent:
        assert agent.call("server_config")["endpoint"] == "prod"


def _start(command, arguments, variables, data_dir):
    program = str(Path(find_uv_bin()).with_name(command))
    variables = environment(data_dir, PYTHONPATH=None, **variables)
    return Agent(
        StdioServerParameters(command=program, args=arguments, env=variables, cwd=data_dir)
    )


def _filled_in(bundle, **answers):
    """As a host does it: a question with no answer and no default keeps its placeholder."""
    manifest = json.loads((bundle / "manifest.json").read_text())
    questions = manifest["user_config"]
    defaults = {name: one["default"] for name, one in questions.items() if "default" in one}
    text = json.dumps(manifest["server"]["mcp_config"]).replace("${__dirname}", str(bundle))
    for name, value in (defaults | answers).items():
        text = text.replace(f"${{user_config.{name}}}", value)
    return json.loads(text)
