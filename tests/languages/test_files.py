"""The files that users of other languages start from."""

import pytest

import harness

SCHEMAS = sorted((harness.ROOT / "proto").glob("*.proto"))


@pytest.mark.parametrize("language, ending", [("go", "go"), ("java", "java"), ("csharp", "cs")])
def test_the_schemas_generate(tmp_path, language, ending):
    done = harness.run(["protoc", "-I", harness.ROOT / "proto", f"--{language}_out", tmp_path,
                        *SCHEMAS])
    assert done.stderr == ""
    assert len(list(tmp_path.rglob(f"*.{ending}"))) >= len(SCHEMAS)


def test_the_manual_shows_the_service_configuration_that_the_examples_read():
    config = (harness.ROOT / "proto/examples/grpc/service_config.json").read_text()
    assert f"```json\n{config}```" in (harness.ROOT / "docs/languages.md").read_text()
