import numpy as np
import pytest
from PIL import Image

from ssd_tf import UserError
from ssd_tf.lite import images
from ssd_tf.lite.images import find_photos, load_image, photo_size, resize

ORANGE = (250, 120, 10)
# How to store an upright picture under each EXIF orientation.
STORED = {
    1: None,
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def save_turned(path, orientation, size=(64, 32)):
    upright = Image.new("RGB", size)
    upright.paste(ORANGE, (0, 0, size[0] // 2, size[1] // 2))
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = upright if orientation == 1 else upright.transpose(STORED[orientation])
    stored.save(path, exif=exif.tobytes(), quality=95) if path.suffix != ".tif" else stored.save(
        path, exif=exif
    )
    return np.asarray(upright, int)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_loads_upright(tmp_path, suffix, orientation):
    if suffix == ".heic":
        pytest.importorskip("pillow_heif")
    path = tmp_path / f"a{suffix}"
    upright = save_turned(path, orientation)
    assert photo_size(path) == (64, 32)
    assert np.abs(load_image(path) - upright).mean() < 4


def test_a_large_jpeg_decodes_smaller_but_large_enough(tmp_path):
    save_turned(tmp_path / "a.jpg", 6, (800, 400))
    assert load_image(tmp_path / "a.jpg", at_least=(200, 50)).shape == (100, 200, 3)


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("L", (8, 8), 100), "JPEG", (100,) * 3),
        (Image.new("1", (8, 8), 1), "PNG", (255,) * 3),
        (Image.new("I;16", (8, 8), 100 * 257), "PNG", (100,) * 3),
        (Image.new("I;16B", (8, 8), 100 * 257), "TIFF", (100,) * 3),
        (Image.new("RGB", (8, 8), ORANGE).convert("CMYK"), "JPEG", ORANGE),
        (Image.new("RGB", (8, 8), ORANGE).quantize(), "PNG", ORANGE),
        (Image.new("RGBA", (8, 8), (*ORANGE, 255)), "PNG", ORANGE),
        (Image.new("RGB", (8, 8), ORANGE), "WEBP", ORANGE),
    ],
)
def test_any_mode_under_any_name_is_rgb(tmp_path, image, kind, colour):
    image.save(tmp_path / "a.JPG", kind)
    pixels = load_image(tmp_path / "a.JPG", at_least=(8, 8))
    assert (pixels.shape, pixels.dtype) == ((8, 8, 3), np.uint8)
    assert np.abs(pixels - np.array(colour)).max() <= 3


def test_an_mpo_gives_its_first_picture(tmp_path):
    first, second = Image.new("RGB", (16, 8), ORANGE), Image.new("RGB", (8, 8))
    first.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[second])
    assert np.abs(load_image(tmp_path / "a.jpg") - np.asarray(first, int)).max() <= 3


def test_unreadable_photos_are_named(tmp_path, monkeypatch):
    save_turned(tmp_path / "big.jpg", 1, (640, 320))
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "big.jpg").read_bytes()[:-500])
    (tmp_path / "a.heic").write_bytes(b"not known to Pillow")
    for name, message in {"cut.jpg": "truncated", "a.heic": "pillow-heif", "b.jpg": "does not exist"}.items():
        with pytest.raises(UserError, match=f"{name}.*{message}"):
            load_image(tmp_path / name)
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(UserError, match="megapixels"):
        photo_size(tmp_path / "big.jpg")


@pytest.mark.parametrize("size", [(20, 10), (640, 480), (1920, 1080), (4000, 300)])
def test_resize_keeps_geometry(size):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    image[: size[1] // 2, size[0] // 4 :] = 255
    ys, xs = np.nonzero(resize(image, 320, 200)[..., 0] > 127)
    assert (xs.min(), ys.min(), xs.max(), ys.max()) == (80, 0, 319, 99)


@pytest.mark.parametrize("width", [700, 1280, 1920, 4000])
def test_resize_loses_no_thin_line(width):
    """Row n has one bright pixel, in column n."""
    rows = np.repeat(np.eye(100, width, dtype=np.uint8)[..., None] * 255, 3, axis=2)
    assert resize(rows, 320, 100)[..., 0].max(axis=1).min() > 0


def test_find_photos(tmp_path):
    for name in ("b.JPG", "a.png", "sub/c.heic", "._b.JPG", "__MACOSX/d.jpg", ".cache/e.jpg", "f.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [path.name for path in find_photos(tmp_path)] == ["a.png", "b.JPG", "c.heic"]
