"""What holds for every format."""

import shutil
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssd_tf import UserError, load_dataset
from ssd_tf.data import archive, checks, files
from tests.data import writers
from tests.data.kit import PHOTOS, expected, names, objects, photo, photos, reported, simple
from tests.data.writers import WRITERS, Labelled, save

every_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
TEXT_WRITERS = [write for write in WRITERS.values() if write is not writers.tfrecord]


@every_format
def test_reads_the_same_boxes_and_changes_nothing(tmp_path, write):
    folder = photos(tmp_path / "mes données [1]")
    write(folder, PHOTOS)
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    data = load_dataset(folder)
    assert objects(data) == expected()
    assert not [problem for problem in data.problems if "lacks" not in problem.kind]
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@every_format
def test_labels_without_photos_need_images(tmp_path, write):
    write(tmp_path / "export", PHOTOS)
    with pytest.raises(UserError, match="--images"):
        load_dataset(tmp_path / "export")
    assert objects(load_dataset(tmp_path / "export", images=photos(tmp_path / "elsewhere"))) == expected()


@pytest.mark.parametrize("write", TEXT_WRITERS)
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_byte_order_marks_and_line_ends(tmp_path, write, line_end):
    write(tmp_path, PHOTOS)
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        save(path, "\ufeff" + line_end.join(path.read_text(encoding="utf-8").splitlines()) + line_end * 2)
    assert objects(load_dataset(photos(tmp_path))) == expected()


@every_format
def test_roboflow_splits_in_a_zip(tmp_path, write):
    """The same photo name in each split, so that pairing across splits would show."""
    sizes = {"train": 100, "valid": 120, "test": 140}
    for split, width in sizes.items():
        labelled = [Labelled("a.jpg", width, 50, [(split, 10, 10, width, 30)])]
        folder = tmp_path / "export" / split
        write(folder, labelled)
        photos(folder / "images" if write is writers.yolo else folder, labelled)
    save(tmp_path / "export" / "README.roboflow.txt", "This dataset was exported via roboflow.com")
    save(tmp_path / "export" / "__MACOSX" / "._a.xml", b"\0\5\x16")
    data = load_dataset(shutil.make_archive(tmp_path / "my data", "zip", tmp_path, "export"))
    for split, width in sizes.items():
        assert objects(data, split) == {"a.jpg": [(split, 10, 10, width, 30)]}
    assert [example.width for example in (*data.train.examples, *data.val.examples)] == [100, 120]
    assert data.val.examples[0].load().shape == (50, 120, 3)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    write=st.sampled_from(TEXT_WRITERS),
    name=st.text(st.sampled_from("aZ0 é猫,;:\"'<&#-[{."), min_size=1, max_size=8).filter(
        lambda s: s == s.strip()
    ),
    xs=st.lists(st.integers(0, 300), min_size=2, max_size=2, unique=True).filter(
        lambda v: abs(v[0] - v[1]) > 1
    ),
    ys=st.lists(st.integers(0, 70), min_size=2, max_size=2, unique=True).filter(
        lambda v: abs(v[0] - v[1]) > 1
    ),
)
def test_any_name_and_box_survive(tmp_path_factory, write, name, xs, ys):
    labelled = [Labelled("p.jpg", 300, 70, [(name, min(xs), min(ys), max(xs), max(ys))])]
    folder = photos(tmp_path_factory.mktemp("any"), labelled)
    write(folder, labelled)
    assert objects(load_dataset(folder)) == expected(labelled)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    write=st.sampled_from(TEXT_WRITERS),
    place=st.floats(0, 1),
    cut=st.integers(0, 6),
    patch=st.sampled_from([b"", b"null", b"[]", b"-", b"1e999", b'"', b"\xff", b"\n", b",", b"{}"]),
)
def test_damaged_labels_never_give_a_traceback(tmp_path_factory, write, place, cut, patch):
    folder = photos(tmp_path_factory.mktemp("damaged"), simple("a"))
    write(folder, simple("a"))
    for path in [path for path in folder.rglob("*.*") if path.suffix != ".jpg"]:
        content = path.read_bytes()
        at = int(place * len(content))
        save(path, content[:at] + patch + content[at + cut :])
    try:
        [example] = load_dataset(folder).split("all").examples
    except UserError:
        return
    assert ((example.boxes >= 0) & (example.boxes <= 1)).all()
    assert (example.boxes[:, 2:] > example.boxes[:, :2]).all()


def test_two_formats_that_differ_must_be_chosen_between(tmp_path):
    writers.voc(photos(tmp_path, simple("a")), simple("a"))
    writers.coco(tmp_path, simple("a", label="dog"))
    with pytest.raises(UserError, match=r"Pascal VOC .* and COCO JSON .* voc:.* or coco:"):
        load_dataset(tmp_path)
    assert load_dataset(f"voc:{tmp_path}").classes == ["cat"]
    assert load_dataset(tmp_path / "_annotations.coco.json").classes == ["dog"]


def test_two_formats_that_agree_are_read_once(tmp_path):
    writers.voc(photos(tmp_path), PHOTOS)
    writers.table(tmp_path, PHOTOS)
    data = load_dataset(tmp_path)
    assert objects(data) == expected()
    assert reported(data, "Pascal VOC and CSV")


def test_two_files_that_disagree_about_a_photo(tmp_path):
    photos(tmp_path, simple("a"))
    save(tmp_path / "v1.json", writers.coco_document(simple("a")))
    save(tmp_path / "v2.json", writers.coco_document(simple("a", label="dog")))
    with pytest.raises(UserError, match=r"v1.json and .*v2.json give a.jpg different boxes"):
        load_dataset(tmp_path)


def test_a_name_that_fits_two_photos_is_not_guessed(tmp_path):
    for path in ("monday/a.jpg", "friday/a.jpg", "monday/b.jpg", "friday/b.jpg"):
        photo(tmp_path / path)
    writers.table(tmp_path, simple("a", "C:\\shots\\friday\\b"))
    data = load_dataset(tmp_path)
    assert [example.photo.parent.name for example in data.split("all").examples] == ["friday"]
    assert reported(data, "several photos", "a.jpg")


def test_a_lost_photo_is_not_replaced_by_another_split_s(tmp_path):
    writers.voc(photos(tmp_path / "train", simple("b")), simple("a", "b"))
    writers.voc(photos(tmp_path / "valid", simple("a")), simple("a"))
    data = load_dataset(tmp_path)
    assert names(data.train) == ["b.jpg"]
    assert reported(data, "Photo not found", "a.xml")


def test_names_match_in_any_case_and_accent_form(tmp_path):
    photo(tmp_path / "Cafe\u0301 1.JPG")
    writers.coco(tmp_path, simple("caf\u00e9\u00a01"))
    assert len(load_dataset(tmp_path).split("all")) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "hello", "no labels in a known format"),
        ("labels.json", "", "labels.json is empty"),
        ("a.json", '{"images": [{"id": 1', "a.json is not valid JSON"),
        ("a.json", '{"images": [{"id": ' + "[" * 200_000, "nested too deeply"),
        ("data.yaml", "names: " + "[" * 5_000, "nested too deeply"),
        ("data.yaml", "names: [a]\n" + "#" * 2**20, "over the limit of 1 MB"),
        ("data.yaml", "names: [&a [x, x], [*a, *a]]", "not plain text"),
        ("a.csv", "filename,class,xmin,ymin,xmax,ymax\né".encode("cp1252"), "save it again as UTF-8"),
        ("a.csv", "filename,class,xmin,ymin,xmax,ymax\n".encode("utf-16"), "save it again as UTF-8"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "entities"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "a.jpg">]><annotations>&e;</annotations>', "entities"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_refusals_name_the_cause(tmp_path, name, content, message):
    photo(tmp_path / "a.jpg")
    save(tmp_path / name, content)
    with pytest.raises(UserError, match=message):
        load_dataset(tmp_path)


def test_yaml_tags_are_not_run(tmp_path):
    path = save(tmp_path / "data.yaml", f"names: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']")
    assert files.read_yaml(path) == {"names": [str(tmp_path / "ran")]}
    assert not (tmp_path / "ran").exists()


def test_too_many_boxes(tmp_path):
    crowded = [Labelled("a.jpg", 100, 50, [("cat", 1, 1, 9, 9)] * (checks.MAX_BOXES_PER_PHOTO + 1))]
    writers.table(photos(tmp_path, crowded), crowded)
    with pytest.raises(UserError, match="10,001 boxes, over the limit"):
        load_dataset(tmp_path)


def test_missing_paths(tmp_path):
    with pytest.raises(UserError, match="nowhere does not exist"):
        load_dataset(tmp_path / "nowhere")
    with pytest.raises(UserError, match="nowhere is not a folder"):
        load_dataset(tmp_path, images=tmp_path / "nowhere")


@pytest.mark.parametrize("name", ["../out.xml", "..\\out.xml", "/out.xml", "C:/out.xml"])
def test_a_zip_cannot_write_outside_itself(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as bundle:
        bundle.writestr(name, "<annotation/>")
    with pytest.raises(UserError, match="lies outside"):
        load_dataset(tmp_path / "a.zip")


def test_a_zip_that_swells_or_is_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_ALWAYS_ALLOWED", 1000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("a.xml", bytes(2**20))
    with pytest.raises(UserError, match="200 times its own size"):
        load_dataset(tmp_path / "a.zip")
    with pytest.raises(UserError, match=r"b\.zip cannot be unpacked"):
        load_dataset(save(tmp_path / "b.zip", (tmp_path / "a.zip").read_bytes()[:-30]))


def test_a_zip_made_by_powershell_names_itself_in_problems(tmp_path):
    writers.voc(photos(tmp_path / "set", simple("é", "b")), simple("é", "b", "lost"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as bundle:
        for path in (tmp_path / "set").iterdir():
            bundle.writestr(f"set\\{path.name}", path.read_bytes())
    data = load_dataset(tmp_path / "a.zip")
    assert names(data.split("all")) == ["b.jpg", "é.jpg"]
    assert reported(data, str(tmp_path / "a.zip" / "set" / "lost.xml"))
