"""The Coral path, on a C stand-in for libedgetpu that the real runtime loads through its real interface."""

import ctypes
import subprocess
import sys

import pytest

from ssd_tf.errors import UserError
from ssd_tf.lite import coral
from ssd_tf.lite.detector import Detector

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="builds a shared library with cc")

# libedgetpu exports these two functions, and returns NULL from the first when it finds no device.
STAND_IN = """
#include <stddef.h>
int prepared;
static int prepare(void *context, void *delegate) { prepared++; %s }
static struct { void *data; int (*prepare)(void *, void *); void *rest[8]; } delegate = {NULL, prepare};
void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *on_error) { return %s; }
void tflite_plugin_destroy_delegate(void *delegate) {}
"""


@pytest.fixture
def install_libedgetpu(program, tmp_path, monkeypatch):
    library = tmp_path / "libedgetpu.so.1"
    monkeypatch.setattr(coral, "LIBRARY", str(library))

    def install(prepare="return 0;", device="&delegate"):
        command = [program("cc"), "-shared", "-fPIC", "-x", "c", "-", "-o", library]
        subprocess.run(command, input=(STAND_IN % (prepare, device)).encode(), check=True)
        return library

    return install


def test_only_a_file_compiled_for_it_gets_the_delegate(install_libedgetpu, make_model, scene):
    prepared = ctypes.c_int.in_dll(ctypes.CDLL(str(install_libedgetpu())), "prepared")
    Detector(make_model())
    assert prepared.value == 0
    assert Detector(make_model(op_code="edgetpu-custom-op"))(scene).labels == ["red"]
    assert prepared.value == 1


@pytest.mark.parametrize(
    "library, cause",
    [
        (None, "is not installed"),
        ({"device": "NULL"}, "no Coral answers"),
        ({"prepare": "return *(volatile int *)8;"}, "versions do not match"),
        ({"prepare": "return 1;"}, "versions do not match"),
    ],
)
def test_what_is_missing_is_named_instead_of_crashing(install_libedgetpu, make_model, capfd, library, cause):
    if library:
        install_libedgetpu(**library)
    with pytest.raises(UserError, match=f"colours.tflite is compiled for the Edge TPU, but .*{cause}"):
        Detector(make_model(op_code="edgetpu-custom-op"))
    assert capfd.readouterr().err == ""
