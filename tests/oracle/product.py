"""The command line under test, and the files that tests run it on."""

import json
import os
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
CLI = Path(os.environ.get("QUANTLOUPE_CLI", PROJECT / "build/bin/quantloupe-cli"))
CORPUS = Path(os.environ.get("QUANTLOUPE_CORPUS", PROJECT.parent / "shared/corpus"))
CORPUS_MODELS = sorted(CORPUS.glob("models/*.tflite"))
CONVERTED = Path(os.environ.get("QUANTLOUPE_MODELS", PROJECT / "build/models"))
EXAMPLE = PROJECT / "resources/example/digits.tflite"
EXAMPLE_DATA = EXAMPLE.with_suffix(".npz")

needs_corpus = pytest.mark.skipif(not CORPUS_MODELS, reason="no corpus")
each_corpus_model = pytest.mark.parametrize("model", CORPUS_MODELS, ids=lambda path: path.stem)


def corpus_model(name):
    return CORPUS / "models" / f"{name}.tflite"


def attempt(*arguments):
    command = [CLI, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


def cli(*arguments):
    """Standard output of a command that must succeed."""
    result = attempt(*arguments)
    assert result.returncode == 0, f"status {result.returncode}: {result.stderr}"
    return result.stdout


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json"))


def refusal(*arguments):
    """The message of a command that must be refused in one line."""
    result = attempt(*arguments)
    assert result.returncode == 1, f"status {result.returncode}: {result.stderr}"
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def findings_of(model, target="litert"):
    """What `check` finds. Its exit status must say whether there is an error."""
    result = attempt("check", model, "--target", target, "--json")
    findings = json.loads(result.stdout)["findings"]
    assert result.returncode == any(finding["severity"] == "error" for finding in findings)
    return findings
