"""Directory layouts, patterns and bands."""

import re
import unicodedata
from itertools import product

import pytest

from graphstore.errors import InputError
from graphstore.model.label import Label
from graphstore.sources.captures import read_source


def expand_paths(text):
    """Expand `[a,b]/[1,2].png` as a shell expands braces."""
    tokens = re.split(r"[\[\]]", text)
    alternatives = [token.split(",") if index % 2 else [token] for index, token in enumerate(tokens)]
    return ["".join(choice) for choice in product(*alternatives)]


@pytest.fixture
def create_tree(tmp_path):
    def create(*texts):
        for path in (tmp_path / name for text in texts for name in expand_paths(text)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return tmp_path

    return create


def read_last_label(directory, **options):
    return read_source(directory, labelled=True, **options).captures[-1].label


@pytest.mark.parametrize(
    ("paths", "label"),
    [
        ("[007,010]/[a,b].png", ("010", "unknown", None, "b")),
        ("[2,10]/[2,10].PNG", ("10", "unknown", None, "10")),
        ("[s1,s2]/1.pgm", ("s2", "unknown", None, "1")),
        ("ann/1.png", ("ann", "unknown", None, "1")),
        ("[ann,bob]/[Left,Right]/[session1,session2]/1.jpg", ("bob", "right", "session2", "1")),
        ("[ann,bob]/[Session 1,Session 2]/[L,R]/1.jpg", ("bob", "right", "Session 2", "1")),
        ("[session1,session2]/[1,2]/1.jpg", ("2", "unknown", "session2", "1")),
        ("[left,right]/[ann,bob]/1.jpg", ("bob", "right", None, "1")),
        ("[007,008]/[1,2]/[left,right]/1.jpg", ("008", "right", "2", "1")),
        ("[007,008]/left_hand/[1,2]/1.jpg", ("008", "left", "2", "1")),
        ("[ann,bob]/[s1,s2]/1.jpg", ("bob", "unknown", "s2", "1")),
        ("[ann,bob]/[2024-01-05,2024-02-01]/1.jpg", ("bob", "unknown", "2024-02-01", "1")),
        ("my data/[ann,bob]/scans/1.tif", ("bob", "unknown", None, "1")),
        ("[007,008]_[L,R]/1.png", ("008", "right", None, "1")),
        ("[ann,bob]/[left,right]_[1,2].png", ("bob", "right", None, "2")),
        ("[ann,bob]/[Red,NIR]/1.png", ("bob", "unknown", None, "1")),
        ("P_o0[01,50]_R_S3_Nr4.bmp", ("050", "right", "3", "4")),
        ("images/[001,100]_[l,r]_[460,940,WHT]_0[1,5].jpg", ("100", "right", "2", "2")),
        ("[Blue,NIR,Red]/0[001,500]/[1,2]_06_s.bmp", ("0500", "unknown", "2", "6")),
        ("PolyU_[001,386]_[F,S]_10.bmp", ("386", "unknown", "2", "10")),
        ("raw/029-M/029_[L,R]_[1,2]_5.png", ("029", "right", "2", "5")),
        ("session[1,2]/000[01,10,11,20].tiff", ("0002", "unknown", "2", "10")),
    ],
)
def test_layout_is_inferred(create_tree, paths, label):
    assert read_last_label(create_tree(paths)) == Label(*label)


def test_put_preset_skips_wrists(create_tree):
    directory = create_tree(
        "Palm/o_001/Left/Series_1/P_o001_L_S1_Nr[1,2].bmp",
        "Palm/o_002/Right/Series_3/P_o002_R_S3_Nr1.bmp",
        "Wrist/o_001/Left/Series_1/W_o001_L_S1_Nr[1,2,3].bmp",
    )
    collection = read_source(directory, labelled=True)
    assert [capture.label.subject for capture in collection.captures] == ["001", "001", "002"]
    assert "PUT Vein\n3 images, 2 subjects, 2 palms, 2 sessions\nSkipped 3 images" in collection.summary()


def test_hand_directories_are_optional_per_subject(create_tree):
    captures = read_source(create_tree("ann/1.png", "bob/[left,right]/1.png"), labelled=True).captures
    assert [(capture.label.subject, capture.label.hand) for capture in captures] == [
        ("ann", "unknown"),
        ("bob", "left"),
        ("bob", "right"),
    ]


@pytest.mark.parametrize(
    "paths",
    [
        "[1,2]/[1,2]/a.png",
        "[001,002]/[1,2]/a.png",
        "[1,2]/[1,2]/[left,right]/a.png",
        "[north,south]/[ann,bob]/a.png",
        "[train,test]/[001,002]/a.png",
        "site/[1,2,3]/a.png",
        "[ann,bob]/session1/0000[1,2].png",
    ],
)
def test_ambiguous_layout_error_suggests_working_patterns(create_tree, paths):
    directory = create_tree(paths)
    with pytest.raises(InputError, match="two ways") as error_info:
        read_last_label(directory)
    first_subjects, second_subjects = (
        [capture.label.subject for capture in read_source(directory, labelled=True, pattern=text).captures]
        for text in re.findall("pattern='(.*?)'", str(error_info.value))
    )
    assert (error_info.value.code, error_info.value.parameters) == ("ambiguous_layout", ("pattern",))
    assert first_subjects != second_subjects and len(first_subjects) == len(second_subjects) == len(
        expand_paths(paths)
    )
    assert len(read_source(directory, labelled=False).captures) == len(expand_paths(paths))


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["[a,b].png"], "names no subject"),
        (["[train,test]/a.png"], "names no subject"),
        (["[ann,bob]/a.png", "setup.png"], "setup.png names no subject"),
        (["[raw,roi]/029-M/029_L_1_1.png"], "same labels"),
        (["001_l_940_0[1,2].jpg", "setup.jpg"], "setup.jpg does not"),
        (["ann/[red,blue]/a.png"], "blue, red. Select one with `band`"),
        (["notes.txt"], "contains no"),
    ],
)
def test_invalid_layout_is_rejected(create_tree, paths, message):
    with pytest.raises(InputError, match=message) as error_info:
        read_last_label(create_tree(*paths))
    assert "--" not in str(error_info.value)


def test_pattern_overrides_layout_inference(create_tree):
    directory = create_tree("x/y/IMG ann_lee-[L,R]-d[1,2].jpg", "x/setup.jpg")
    collection = read_source(directory, labelled=True, pattern="**/img {subject}-{hand}-d{session}.jpg")
    assert collection.captures[-1].label == Label("ann_lee", "right", "2")
    assert "Skipped 1 image outside the layout" in collection.summary()
    assert read_last_label(directory / "x/y", pattern="{subject}/*").subject == "y"
    for pattern, message in [
        ("{person}/*", "unknown field"),
        ("**/*", "needs a"),
        ("{subject}", "matches no"),
        ("pit", "preset"),
    ]:
        with pytest.raises(InputError, match=message):
            read_last_label(directory, pattern=pattern)


@pytest.mark.parametrize("labelled", [True, False])
def test_one_band_is_selected(create_tree, labelled):
    directory = create_tree("001_l_[460,850,940,WHT]_0[1,2].jpg")
    collection = read_source(directory, labelled=labelled)
    assert [capture.band for capture in collection.captures] == ["940"] * 2
    assert "Band: 940, near-infrared" in collection.summary()
    assert {capture.band for capture in read_source(directory, labelled=labelled, band="wht").captures} == {
        "WHT"
    }
    with pytest.raises(InputError, match="460, 850, 940, wht"):
        read_source(directory, labelled=labelled, band="700")


def test_one_band_is_selected_without_labels(create_tree):
    directory = create_tree("[Red,NIR]/[a,b].png")
    assert [capture.path.parent.name for capture in read_source(directory, labelled=False).captures] == [
        "NIR"
    ] * 2


def test_other_files_are_counted_and_symlink_cycle_terminates(create_tree):
    directory = create_tree("[ann,bob]/[1.png,Thumbs.db,.DS_Store,._1.png]", "notes.txt")
    (directory / "ann/loop").symlink_to(directory)
    collection = read_source(directory, labelled=True)
    assert (len(collection.captures), collection.skipped) == (2, 7)


def test_non_utf8_file_name_is_read(create_tree):
    capture = read_source(create_tree("ann/caf\udce9.png"), labelled=True).captures[0]
    assert capture.path.is_file() and capture.name.encode().endswith(b"caf\\udce9.png")


def test_ids_from_paths_are_canonical(create_tree):
    decomposed_name = unicodedata.normalize("NFD", "José")
    directory = create_tree(f"{decomposed_name}/left /1 .png", " José /right/2.png")
    collection = read_source(directory, labelled=True)
    assert {capture.label for capture in collection.captures} == {
        Label("José", "left", None, "1"),
        Label("José", "right", None, "2"),
    }
    assert all(capture.path.is_file() for capture in collection.captures)


@pytest.mark.parametrize(("stored_form", "pattern_form"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_pattern_matches_other_unicode_form(create_tree, stored_form, pattern_form):
    directory = create_tree(unicodedata.normalize(stored_form, "Zoë - séance 2.png"))
    pattern = unicodedata.normalize(pattern_form, "{subject}-*séance{session}")
    assert read_last_label(directory, pattern=pattern) == Label("Zoë", "unknown", "2")


@pytest.mark.parametrize(
    ("path", "pattern"), [("[ann, ]/1.png", None), (" _1.png", "{subject}_*"), ("a_ _1.png", "a_{subject}_*")]
)
def test_blank_subject_is_rejected(create_tree, path, pattern):
    with pytest.raises(InputError, match=r"is blank|matches no image"):
        read_last_label(create_tree(path), pattern=pattern)


def test_single_image_requires_label(create_tree):
    image = create_tree("a.png") / "a.png"
    assert read_last_label(image, label=Label("007")) == Label("007")
    with pytest.raises(InputError, match="`subject`"):
        read_last_label(image)
    with pytest.raises(InputError, match="No such file"):
        read_last_label(image.with_name("b.png"))


def test_printed_manifest_round_trips_and_overrides_layout(create_tree, run_cli):
    directory = create_tree('[007,=1+1,<b>"x";{y}]/[left,right]/é 1.png')
    inferred_captures = read_source(directory, labelled=True).captures
    result = run_cli("manifest", directory)
    assert result.stdout.startswith("path,subject,hand,session,sample\n") and ",'=1+1," in result.stdout
    (directory / "manifest.csv").write_text(result.stdout)
    listed_captures = read_source(directory / "manifest.csv", labelled=True).captures
    assert [(capture.path, capture.label) for capture in listed_captures] == [
        (capture.path, capture.label) for capture in inferred_captures
    ]

    (directory / "manifest.csv").write_text(result.stdout.replace(",007,", ",Bond,"))
    collection = read_source(create_tree("new/1.png"), labelled=True)
    assert {capture.label.subject for capture in collection.captures} == {"Bond", "=1+1", '<b>"x";{y}'}
    assert "1 image not in the manifest" in collection.summary()
