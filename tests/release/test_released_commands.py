"""The release's flags and JSON fields."""

import re
import subprocess
from pathlib import Path

import command_surface
import pytest
from conftest import COMMAND

FIXTURES = Path(__file__).parent / "fixtures"
TRTEXEC = COMMAND.parents[1] / "tensorrt/bin/trtexec"


def missing(fixture, found):
    promised = set((FIXTURES / fixture).read_text().splitlines())
    assert promised
    return sorted(promised - found)


def test_every_flag_and_choice_is_still_there():
    assert missing("flags.txt", command_surface.flags(COMMAND)) == []


@pytest.mark.usefixtures("ingot")
def test_every_json_field_is_still_there_with_its_type():
    assert missing("json_fields.txt", command_surface.json_fields(COMMAND)) == []


@pytest.mark.skipif(not TRTEXEC.exists(), reason="trtexec is not built")
def test_every_flag_of_trtexec_is_still_there():
    help_text = subprocess.run([TRTEXEC, "--help"], capture_output=True, text=True, check=True).stdout
    assert missing("trtexec_flags.txt", set(re.findall(r"^  (--\w+=?)", help_text, re.MULTILINE))) == []
