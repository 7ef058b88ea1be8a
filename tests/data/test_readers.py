"""What is particular to each format."""

import base64

import pytest

from ssd_tf import UserError, load_dataset
from tests.data import writers
from tests.data.kit import names, objects, photo, photos, reported, simple
from tests.data.writers import save

CAT = ("cat", 10, 10, 40, 30)


def read(folder, name, content):
    """The data set of one 100 x 50 photo, a.jpg, and one label file."""
    photo(folder / "a.jpg")
    save(folder / name, content)
    return load_dataset(folder)


def voc_object(corners, more=""):
    box = "".join(f"<{t}>{v}</{t}>" for t, v in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))
    return f"<object>{more}<name>cat</name><bndbox>{box}</bndbox></object>"


def test_voc_parts_difficult_and_a_stale_filename(tmp_path):
    head = voc_object((1, 1, 5, 5)).replace("object", "part").replace("cat", "head")
    body = voc_object((11, 11, 40, 30), head) + voc_object((51, 1, 60, 9), "<difficult>1</difficult>")
    photo(tmp_path / "old.jpg")
    data = read(tmp_path, "a.xml", f"<annotation><filename>old</filename>{body}</annotation>")
    assert objects(data) == {"a.jpg": [CAT, ("cat", 50, 0, 60, 9)]}
    assert data.train.examples[0].ignored.tolist() == [False, True]
    assert reported(data, "no labels", "old.jpg")


def test_voc_boxes_from_0_past_the_edge_and_with_decimals(tmp_path):
    body = voc_object((0, 0, 120, 51)) + voc_object((" 11.5 ", "11,25", 40.75, "3e1"))
    data = read(tmp_path, "a.xml", f"<annotation>{body}</annotation>")
    assert objects(data)["a.jpg"] == [("cat", 0, 0, 100, 50), ("cat", 10.5, 10.25, 40.75, 30)]
    assert len(reported(data, "clipped", "a.xml")) == 1


@pytest.mark.parametrize(("width", "mismatches"), [("", 0), (0, 0), (640, 1)])
def test_voc_size_missing_zero_or_wrong(tmp_path, width, mismatches):
    size = f"<size><width>{width}</width><height>{width}</height></size>"
    data = read(tmp_path, "a.xml", f"<annotation>{size}{voc_object((11, 11, 40, 30))}</annotation>")
    assert objects(data) == {"a.jpg": [CAT]}
    assert len(reported(data, "a.xml", "100 x 50, not 640 x 640")) == mismatches


def test_voc_years_together(tmp_path):
    for year, splits in {"VOC2007": {"trainval": "ab", "test": "c"}, "VOC2012": {"trainval": "ad"}}.items():
        labelled = simple(*"".join(splits.values()))
        writers.voc(tmp_path / year / "Annotations", labelled)
        photos(tmp_path / year / "JPEGImages", labelled)
        photo(tmp_path / year / "SegmentationClass" / "a.png")
        for split, stems in splits.items():
            save(tmp_path / year / "ImageSets" / "Main" / f"{split}.txt", "\r\n".join(stems))
        save(tmp_path / year / "ImageSets" / "Main" / "cat_trainval.txt", "a  1\nb -1\n")
    for path in (tmp_path, [tmp_path / "VOC2007", tmp_path / "VOC2012"]):
        data = load_dataset(path, val_split="VOC2007/test")
        assert names(data.train) == ["a.jpg", "a.jpg", "b.jpg", "d.jpg"]
        assert names(data.val) == ["c.jpg"]
        assert not data.problems
    assert names(load_dataset(tmp_path / "VOC2007" / "Annotations").split("test")) == ["c.jpg"]


def test_coco_names_decide_and_crowds_are_ignored(tmp_path):
    document = {
        "categories": [{"id": 0, "name": "pets"}, {"id": 90, "name": "dog"}, {"id": 7, "name": "cat"}],
        "images": [{"id": "5", "file_name": "a.jpg"}],
        "annotations": [
            {"image_id": 5, "category_id": 7, "bbox": [10, 10, 30, 20]},
            {"image_id": 5, "category_id": 90, "bbox": [0, 0, 50, 50], "iscrowd": 1},
            {"image_id": 5, "category_id": 90, "bbox": [], "segmentation": [[1, 2, 9, 3, 5, 8]]},
            {"image_id": 6, "category_id": 7, "bbox": [1, 1, 5, 5]},
            {"image_id": 5, "category_id": 8, "bbox": [1, 1, 5, 5]},
        ],
    }
    data = read(tmp_path, "labels.json", document)
    assert data.classes == ["dog", "cat"]
    assert objects(data)["a.jpg"] == [CAT, ("dog", 0, 0, 50, 50), ("dog", 1, 2, 9, 8)]
    example = data.train.examples[0]
    assert example.ignored.tolist() == example.crowd.tolist() == [False, True, False]
    assert reported(data, "image_id 6") and reported(data, "not in the class list")


def test_coco_s_own_download(tmp_path):
    for split, stem in {"train2017": "a", "val2017": "b"}.items():
        photos(tmp_path / split, simple(stem))
        save(tmp_path / "annotations" / f"instances_{split}.json", writers.coco_document(simple(stem)))
        people = writers.coco_document(simple(stem, label="person"))
        save(tmp_path / "annotations" / f"person_keypoints_{split}.json", people)
    data = load_dataset(tmp_path)
    assert (names(data.train), names(data.val), data.classes) == (["a.jpg"], ["b.jpg"], ["cat"])
    assert list(objects(load_dataset(tmp_path / "annotations" / "instances_val2017.json"))) == ["b.jpg"]


def test_cvat_shapes(tmp_path):
    shapes = """
        <box label="cat" xtl="15" ytl="5" xbr="35" ybr="35" rotation="90"/>
        <polygon label="cat" points="10,10;40,12;20,30"/>
        <ellipse label="cat" cx="25" cy="20" rx="10" ry="15" rotation="270"/>
        <mask label="cat" rle="1, 2" left="10" top="10" width="30" height="20"/>
        <points label="nose" points="1,1"/><tag label="indoors"/>"""
    text = f'<annotations><image name="a.jpg" subset="Validation">{shapes}</image></annotations>'
    data = read(tmp_path, "annotations.xml", text)
    assert objects(data, "val") == {"a.jpg": [CAT] * 4}
    assert len(reported(data, "no area")) == len(reported(data, "nose")) == 1


def test_cvat_video(tmp_path):
    photos(tmp_path / "images", simple("frame_000000", "frame_000001"))
    box = '<box frame="{0}" outside="{0}" xtl="10" ytl="10" xbr="40" ybr="30"/>'
    track = f'<track label="cat">{box.format(0)}{box.format(1)}</track>'
    data = load_dataset(save(tmp_path / "annotations.xml", f"<annotations>{track}</annotations>"))
    assert objects(data) == {"frame_000000.jpg": [CAT], "frame_000001.jpg": []}


def test_labelme_shapes_and_embedded_photo(tmp_path):
    pixels = base64.b64encode(photo(tmp_path / "gone.jpg").read_bytes()).decode()
    (tmp_path / "gone.jpg").unlink()
    shapes = [
        {"label": "cat", "points": [[10, 10], [20, 10], [15, 20]], "group_id": 1},
        {"label": "cat", "points": [[30, 30], [40, 30], [35, 20]], "group_id": 1, "shape_type": "polygon"},
        {"label": "ball", "points": [[50, 20], [53, 24]], "shape_type": "circle"},
        {"label": "tail", "points": [[1, 1], [9, 9]], "shape_type": "line"},
    ]
    save(tmp_path / "a.json", {"shapes": shapes, "imagePath": "..\\shots\\a.jpg", "imageData": pixels})
    data = load_dataset(tmp_path)
    assert objects(data) == {"a.jpg": [CAT, ("ball", 45, 15, 55, 25)]}
    assert data.train.examples[0].load().shape == (50, 100, 3)
    assert reported(data, "line 'tail'")


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/3/0a1b2c3d-my_caf%C3%A9.jpg",
        "/data/local-files/?d=Users%5Cme%5Cmy%20caf%C3%A9.jpg",
        "https://example.com/shots/my%20caf%C3%A9.jpg?signature=1.png",
        "0a1b2c3d__my%20caf%C3%A9.jpg",
    ],
)
def test_label_studio_addresses_and_json_min(tmp_path, address):
    photo(tmp_path / "mine" / "my café.jpg")
    region = {"x": 10, "y": 20, "width": 30, "height": 40, "rectanglelabels": ["cat"]}
    path = save(tmp_path / "export" / "min.json", [{"photo": address, "label": [region]}])
    assert objects(load_dataset(path, images=tmp_path / "mine")) == {"my café.jpg": [CAT]}


def test_label_studio_turned_boxes_and_unfinished_tasks(tmp_path):
    size = {"original_width": 100, "original_height": 50}
    turned = {"x": 40, "y": 20, "width": 20, "height": 60, "rotation": 90}
    result = [
        {"id": "r", **size, "value": turned},
        {"id": "r", **size, "value": {**turned, "labels": ["cat"]}},
        {"id": "p", **size, "value": {"points": [[10, 20], [40, 20], [20, 60]], "polygonlabels": ["cat"]}},
        {"id": "c", "value": {"choices": ["blurry"]}},
    ]
    tasks = [
        {"data": {"image": "a.jpg"}, "annotations": [{"result": []}, {"result": result}]},
        {"data": {"image": "b.jpg"}, "annotations": [{"result": [], "was_cancelled": True}]},
    ]
    photo(tmp_path / "b.jpg")
    data = read(tmp_path, "tasks.json", tasks)
    assert objects(data) == {"a.jpg": [CAT, CAT]}
    assert reported(data, "skipped", "b.jpg") and reported(data, "several times", "a.jpg")


@pytest.mark.parametrize(
    "text",
    [
        "ymax,xmax,ymin,xmin,Class,File Name\n30,40,10,10,cat,a.jpg",
        "\ufefffilename;class;xmin;ymin;xmax;ymax\r\na.jpg;cat;10,0;10;40,00;30\r\n;;;;;\r\n",
        "sep=;\nMy labels\n\nfilename;class;x_min;y_min;x_max;y_max\n a.jpg ; cat;10;10;40;30",
        "filename\tclass\txmin\tymin\txmax\tymax\na.jpg\tcat\t0.1\t0.2\t0.4\t0.6",
        'ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,/m/01yrx,"0,100","0,400","0,2","0,6",-1',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    save(tmp_path / "class-descriptions-boxable.csv", "/m/01yrx,cat\n")
    data = read(tmp_path, "boxes.csv", text)
    assert objects(data) == {"a.jpg": [CAT]}
    assert not data.train.examples[0].ignored.any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filename,class,xmin,ymin,xmax\na.jpg,cat,1,1,9", "no ymax column"),
        ("filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,5,1,5,9,5,9,5", "do not fit its header in row 2"),
        ("filename;class;xmin;ymin;xmax;ymax\na.jpg;cat;1;1;1.200;9", "1.200 in row 2, which could be"),
    ],
)
def test_csv_that_could_be_misread(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, "boxes.csv", text)


def test_tfrecord_shards_with_photos_and_ids_only(tmp_path):
    folder = tmp_path / "records"
    for shard, entry in enumerate(simple("a", "b")):
        features = writers.record_features(entry) | {
            "image/encoded": [photo(tmp_path / entry.name, (100, 50 + 50 * shard)).read_bytes()],
            "image/object/class/text": [],
            "image/object/class/label": [2],
            "image/object/difficult": [shard],
        }
        path = writers.save_records(folder / f"train.record-0000{shard}-of-00003", [features])
    with pytest.raises(UserError, match=r"label_map\.pbtxt"):
        load_dataset(folder)
    save(folder / "label_map.pbtxt", "item { id: 2 name: '/m/01' display_name: \"cat\" frequency: RARE }")
    data = load_dataset(path)
    assert objects(data, "train") == {"a.jpg": [CAT], "b.jpg": [("cat", 10, 20, 40, 60)]}
    assert [(e.load().shape[0], e.ignored[0]) for e in data.split("all").examples] == [(50, 0), (100, 1)]
    assert reported(data, "Shards missing", "2 of 3")
    save(path, path.read_bytes()[:-10])
    with pytest.raises(UserError, match="00001-of-00003 is cut short"):
        load_dataset(folder)


def test_coco_with_one_name_in_many_folders(tmp_path):
    labelled = [simple(f"{clip}/img/1", label=clip)[0] for clip in ("x", "y", "z")]
    writers.coco(tmp_path / "labels", labelled)
    data = load_dataset(tmp_path / "labels", images=photos(tmp_path / "clips", labelled))
    found = [(e.photo.parts[-3], data.classes[e.labels[0]]) for e in data.split("all").examples]
    assert found == [("x", "x"), ("y", "y"), ("z", "z")]


@pytest.mark.parametrize(
    "text",
    [
        "filename;class;xmin;ymin;xmax;ymax\na.jpg;cat;10;10;1 200;30",
        "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,10.0,10,1200.000,\uff13\uff10",
    ],
)
def test_csv_numbers_as_spreadsheets_show_them(tmp_path, text):
    photo(tmp_path / "a.jpg", (1300, 50))
    assert objects(load_dataset(save(tmp_path / "a.csv", text))) == {"a.jpg": [("cat", 10, 10, 1200, 30)]}
