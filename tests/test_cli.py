import os
import subprocess
import sys

import pytest

from ssd_tf.cli import COMMANDS, main
from tests.data import writers
from tests.data.kit import photos, simple


def test_help_and_the_package_import_nothing_heavy():
    code = (
        "import sys, contextlib, ssd_tf, ssd_tf.cli\n"
        "for name in ssd_tf.cli.COMMANDS:\n"
        "    with contextlib.suppress(SystemExit): ssd_tf.cli.main([name, '--help'])\n"
        "sys.exit(sorted({'tensorflow', 'keras', 'yaml', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("usage:") == len(COMMANDS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --data nowhere", "nowhere"),
        ("train --set epoch=2", "did you mean train.epochs"),
        ("train --config ssd301", "ssd300"),
        ("train --init nowhere", "nowhere does not exist"),
        ("train --init used/notes.txt", "not an ssd-tf model"),
        ("train --out used", "already in use"),
        ("train --out used --resume --data nowhere", "already in use"),
        ("train --out used --resume", "no readable run.json"),
        ("train --resume", "no run under"),
        ("export", "no run under"),
        ("export used", "has no model.keras"),
        ("export used/notes.txt", "not an ssd-tf model"),
        ("export --float32 --edgetpu", "use --edgetpu with --int8"),
    ],
)
def test_a_mistake_gets_one_sentence_and_changes_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "used").mkdir()
    (tmp_path / "used" / "notes.txt").write_text("mine", encoding="utf-8")
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes.txt", "used"]


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path):
    labelled = [writers.Labelled("a.jpg", 100, 80, [("кот", 10, 10, 40, 30)])]
    writers.coco(photos(tmp_path / "set", labelled), labelled)
    document = writers.coco_document(labelled)
    document["annotations"][0]["score"] = 1
    found = writers.save(tmp_path / "found.json", document)
    command = [sys.executable, "-m", "ssd_tf", "evaluate", found, "--data", tmp_path / "set"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u043a\u043e\u0442" in output


def test_a_reader_that_leaves_early_causes_no_traceback(tmp_path):
    writers.voc(photos(tmp_path, simple("a")), simple("a"))
    command = [sys.executable, "-m", "ssd_tf", "check-data", tmp_path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141
