"""The Compose file and the Kubernetes manifests, as far as they can be checked without a container engine."""

import json
import os
import shutil
import subprocess
from functools import cache
from importlib.metadata import distribution

import jsonschema
import pytest
import yaml
from dask.utils import parse_bytes
from distributed.cli import dask_scheduler, dask_worker

DASK_COMMANDS = {"scheduler": dask_scheduler.main, "worker": dask_worker.main}
MANIFESTS = ["cluster.yaml", "job.yaml"]


def check_dask_accepts(role, command):
    assert command[:2] == ["dask", role]
    parsed = DASK_COMMANDS[role].make_context(role, command[2:])
    assert not parsed.params["preload_argv"]  # Where Dask puts the options that it does not know.
    return parsed.params


@pytest.fixture(scope="module")
def compose(deploy):
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            arguments = ["--file", deploy / "compose/compose.yaml", "--profile", "job", "config", "--format", "json"]
            return json.loads(subprocess.check_output([*command, *arguments], env=os.environ | {"WORKERS": "7"}))
    pytest.skip("needs Docker Compose, though no engine: see .ci/system-packages")


def test_compose_starts_dask_from_one_image(compose):
    services = compose["services"]
    assert {service["image"] for service in services.values()} == {"daskresample:local"}
    assert services["worker"]["deploy"]["replicas"] == 7
    for role in DASK_COMMANDS:
        check_dask_accepts(role, services[role]["command"])
    limit = parse_bytes(check_dask_accepts("worker", services["worker"]["command"])["memory_limit"])
    assert 0.9 < limit / int(services["worker"]["deploy"]["resources"]["limits"]["memory"]) <= 1


def test_compose_exposes_nothing(compose):
    assert compose["networks"]["default"]["internal"]
    assert not any("ports" in service for service in compose["services"].values())


def test_dockerfile_copies_files_that_are_in_its_context(compose):
    build = compose["services"]["scheduler"]["build"]
    with open(os.path.join(build["context"], build["dockerfile"])) as lines:
        sources = [source for line in lines if line.startswith("COPY") for source in line.split()[1:-1]]
    assert "deploy/job.py" in sources
    assert [source for source in sources if not os.path.exists(os.path.join(build["context"], source))] == []


def closed(schema):
    """The schema with unknown fields forbidden, as kubectl has it."""
    if not isinstance(schema, dict):
        return schema
    forbid = {"additionalProperties": False} if "properties" in schema else {}
    return forbid | {key: closed(value) for key, value in schema.items()}


@cache
def operator_schema(api_version, kind):
    """The schema of a resource's spec, from the definitions that the operator's Helm chart installs."""
    chart = distribution("dask-kubernetes").locate_file("dask_kubernetes/operator/deployment/helm")
    text = (chart / f"dask-kubernetes-operator/crds/{kind.lower()}.yaml").read_text()
    definition = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["spec"]
    assert definition["names"]["kind"] == kind
    versions = {f"{definition['group']}/{version['name']}": version for version in definition["versions"]}
    return closed(versions[api_version]["schema"]["openAPIV3Schema"]["properties"]["spec"])


def validate(manifest):
    jsonschema.Draft4Validator(operator_schema(manifest["apiVersion"], manifest["kind"])).validate(manifest["spec"])


@pytest.fixture
def read(deploy):
    return lambda name: yaml.safe_load((deploy / "kubernetes" / name).read_text())


@pytest.mark.parametrize("name", MANIFESTS)
def test_manifest_fits_the_operators_schema(read, name):
    validate(read(name))


def test_schema_check_sees_a_mistyped_field(read):
    manifest = read("job.yaml")
    manifest["spec"]["cluster"]["spec"]["worker"]["spec"]["containers"][0]["resource"] = {}
    with pytest.raises(jsonschema.ValidationError, match="'resource' was unexpected"):
        validate(manifest)


@pytest.mark.parametrize("name", MANIFESTS)
def test_manifest_starts_dask_behind_its_service_and_the_policy(read, name):
    manifest = read(name)
    cluster = manifest["spec"].get("cluster", manifest)["spec"]
    for role in DASK_COMMANDS:
        check_dask_accepts(role, cluster[role]["spec"]["containers"][0]["args"])
    (worker,) = cluster["worker"]["spec"]["containers"]
    assert check_dask_accepts("worker", worker["args"])["memory_limit"] == worker["resources"]["limits"]["memory"] + "B"
    service = cluster["scheduler"]["service"]
    assert (service["type"], service["selector"]["dask.org/cluster-name"]) == (
        "ClusterIP",
        manifest["metadata"]["name"],
    )
    (members,) = read("network-policy.yaml")["spec"]["podSelector"]["matchExpressions"]
    assert manifest["metadata"]["name"] in members["values"]
