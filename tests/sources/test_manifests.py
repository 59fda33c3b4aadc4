"""Manifest dialects and validation."""

import cProfile
import csv
import io
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphstore._utils.csv_escaping import escape_cell
from graphstore.errors import InputError
from graphstore.model.label import Label
from graphstore.sources.captures import read_source
from graphstore.sources.manifest_reader import MAX_MANIFEST_BYTES

HEADER = "path,subject,hand,session,sample"
MANIFEST = f"{HEADER}\na/1.png,007,left,1,1\na/é 2.png,Zoë,right,2,01\n"
LABELS = [Label("007", "left", "1", "1"), Label("Zoë", "right", "2", "01")]
deterministic = settings(max_examples=150, derandomize=True, deadline=None)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("manifests")
    (directory / "a").mkdir()
    for name in ("1.png", "é 2.png"):
        (directory / "a" / name).touch()
    return directory


def read_content(directory, content, labelled=True, **options):
    (directory / "m.CSV").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_source(directory / "m.CSV", labelled=labelled, **options)


DIALECTS = {
    "plain": MANIFEST,
    "BOM": MANIFEST.encode("utf-8-sig"),
    "Unicode text": MANIFEST.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "semicolons": MANIFEST.replace(",", ";"),
    "sep line": "sep=;\n" + MANIFEST.replace(",", ";"),
    "CR": MANIFEST.replace("\n", "\r"),
    "backslashes": MANIFEST.replace("/", "\\"),
    "spaces": MANIFEST.replace(",", " , "),
    "title": '"Palms", by path; 2024,,,,\n\n' + MANIFEST,
    "empty rows": MANIFEST.replace("\n", "\n,,,,\n\n"),
    "trailing separators": MANIFEST.replace("\n", ",,\n"),
    "integers as floats": MANIFEST.replace(",1,1", ",1.0,1.0"),
    "short hands": MANIFEST.replace("left", "L").replace("right", "Right"),
    "path case": MANIFEST.replace("a/1.png", "A/1.PNG"),
    "path in NFD": MANIFEST.replace("é", unicodedata.normalize("NFD", "é")),
    "concatenated files": MANIFEST.replace("a/é", "\ufeffpath,subject,hand,session,sample\na/é"),
    "columns": 'Sample,Notes,HAND,Path,Session,Subject\n1,"a,\nb",l,a/1.png,1,007\n01,,r,a/é 2.png,2,Zoë',
    "synonyms": MANIFEST.replace(HEADER, "File Name,person_id,Side,Visit No.,take"),
    "synonym in the title": "File,palms.xlsx\n" + MANIFEST,
    "synonyms in the second header": MANIFEST.replace("a/é", "file,person,side,visit,shot\na/é"),
    "ids in NFD": MANIFEST.replace("Zoë", unicodedata.normalize("NFD", "Zoë")),
    "non-breaking spaces": MANIFEST.replace("007", "\xa0007\xa0"),
    "quoted empty rows": MANIFEST.replace("\n", '\n""," ",""\r\n'),
    "another code page, where unused": b"Mesures d'\xe9t\xe9\n" + MANIFEST.encode(),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialect_gives_same_captures(directory, dialect):
    captures = read_content(directory, DIALECTS[dialect]).captures
    assert [capture.label for capture in captures] == LABELS
    assert [capture.path for capture in captures] == [directory / "a/1.png", directory / "a/é 2.png"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: no header"),
        ("a/1.png,007\n", "line 1: no header"),
        ("title\npath,hand\na/1.png,L\n", "line 2: no subject column"),
        ("path,subject,Subject\na/1.png,1,2\n", "line 1: two columns"),
        ("path,subject,side,laterality\na/1.png,1,L,R\n", "line 1: two columns, 'side' and 'laterality'"),
        ("path,id\na/1.png,1\n", "line 1: no subject column"),
        ("path,subject,side\na/1.png,1,dorsal\n", "line 2: the hand is 'dorsal'.* column 'side'"),
        (MANIFEST + "path,subject,hand,sample,session\n", "line 4: a second header with other columns"),
        (MANIFEST + "a/../a/1.png,008,left\n", "line 4: .* is already on line 2"),
        (MANIFEST + '\r\n\r,,\n"",""\n,008\n', "line 8: the path is empty"),
        ("path,subject\n", "no rows"),
        (MANIFEST + "\na/3.png,,left\n", "line 5: the subject is empty"),
        (MANIFEST + ",008\n", "line 4: the path is empty"),
        (MANIFEST.replace("right", "rihgt"), "line 3: the hand is 'rihgt'"),
        (MANIFEST + "a/1.png,008,left\n", "line 4: a/1.png is already on line 2"),
        ("path,subject\na/1.png,Doe, Jane\n", "line 2: more cells than columns"),
        ('path,subject\na/1.png,"007\na/2.png,008\n', "line 2: not valid CSV"),
        ('path,subject,notes\na/1.png,007,"two\nlines"\nb.png,\n', "line 4: the subject"),
        (b"path,subject\na/1.png,Zo\xeb\n", "line 2: .* not UTF-8"),
        ("path,subject\nelsewhere/1.png,007\n", "line 2: no file at"),
    ],
)
def test_error_names_line_number(directory, content, message):
    with pytest.raises(InputError, match=message):
        read_content(directory, content)


def test_unlabelled_manifest_needs_only_path_column(directory):
    captures = read_content(directory, f"path\n{directory}/a/1.png\n", labelled=False).captures
    assert [(capture.path, capture.name, capture.label) for capture in captures] == [
        (directory / "a/1.png", f"{directory}/a/1.png", None)
    ]


def test_missing_file_is_noted_and_kept(directory):
    collection = read_content(directory, MANIFEST + "a/3.png,008\n")
    assert len(collection.captures) == 3
    assert "1 image missing; the first is on line 4" in collection.summary()


def test_band_column_selects_rows(directory):
    content = "path,subject,band\na/1.png,007,Red\na/é 2.png,007,NIR\n"
    assert [capture.name for capture in read_content(directory, content).captures] == ["a/é 2.png"]
    assert [capture.name for capture in read_content(directory, content, band="red").captures] == ["a/1.png"]


def test_notes_name_synonyms_and_ignored_columns(directory):
    collection = read_content(directory, "path,subject,side,Age,,eye\na/1.png,007,R,41,,L\n")
    assert collection.notes == ["Columns read: 'side' as hand", "Columns ignored: 'Age', 'eye'"]
    assert read_content(directory, MANIFEST).notes == []


def test_exact_column_name_overrides_synonym(directory):
    collection = read_content(directory, "image,path,subject,side,Hand\nx.png,a/1.png,007,palmar,L\n")
    assert [(capture.name, capture.label) for capture in collection.captures] == [
        ("a/1.png", Label("007", "left"))
    ]
    assert collection.notes == ["Columns ignored: 'image', 'side'"]


def test_single_column_may_be_synonym(directory):
    collection = read_content(directory, "Probes\nfilename\na/1.png\n", labelled=False)
    assert [capture.name for capture in collection.captures] == ["a/1.png"]


def test_decimal_suffix_is_kept_in_text(directory):
    [capture] = read_content(directory, "path,subject,session,sample\na/1.png,7.0,v2.0,1.2.0\n").captures
    assert capture.label == Label("7.0", "unknown", "v2.0", "1.2.0")


@pytest.mark.parametrize(("stored_form", "listed_form"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_path_in_other_unicode_form_is_found(tmp_path, stored_form, listed_form):
    names = ["José/é.png", "José/ü.png", "José/Ü.png"]
    paths = [tmp_path / unicodedata.normalize(stored_form, name) for name in names]
    paths[0].parent.mkdir()
    for path in paths:
        path.touch()
    content = unicodedata.normalize(listed_form, "\n".join(["path", *names]))
    assert [capture.path for capture in read_content(tmp_path, content, labelled=False).captures] == paths


@pytest.mark.parametrize("empty_row", ["\n", "\r\n", " , ,,,\n", '"",""\n', ","])
def test_empty_rows_are_skipped_in_bulk(directory, empty_row):
    content = MANIFEST.replace("a/é", empty_row * 1_100_000 + "\na/é")
    profile = cProfile.Profile()
    collection = profile.runcall(read_content, directory, content)
    assert [capture.label for capture in collection.captures] == LABELS
    assert sum(entry.callcount for entry in profile.getstats()) < 100_000


def test_excess_of_rows_without_data_is_rejected(directory):
    with pytest.raises(InputError, match="over 100,000 rows have no data"):
        read_content(directory, MANIFEST + '"\n"\n' * 200_000)


def test_overlong_line_is_rejected(directory):
    with pytest.raises(InputError, match="line 4: a line exceeds the limit of 1,000,000 characters"):
        read_content(directory, MANIFEST + "a/3.png,008" + "," * 1_000_000)


def test_oversized_manifest_is_rejected(directory):
    with (directory / "huge.csv").open("wb") as file:
        file.truncate(MAX_MANIFEST_BYTES + 1)
    with pytest.raises(InputError, match="limit of 256 MB"):
        read_source(directory / "huge.csv", labelled=True)


subject_ids = st.text("=+-@'\",;\t{}<>$`\\ 07aé掌\n", min_size=1, max_size=8).filter(
    lambda text: text == text.strip()
)


@deterministic
@given(
    subjects=st.lists(subject_ids, min_size=1, max_size=4),
    columns=st.permutations(["path", "subject", "hand", "notes"]),
    separator=st.sampled_from(",;\t"),
    line_ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.booleans(),
)
def test_subject_round_trips_in_any_dialect(
    directory, subjects, columns, separator, line_ending, quoting, encoding, title
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_ending, quoting=quoting)
    writer.writerows([["My palms"], []] * title + [[name.title() for name in columns]])
    for number, subject in enumerate(subjects, 1):
        row = {"path": f"a/{number}.png", "subject": escape_cell(subject), "hand": "R", "notes": subject}
        writer.writerow(row[name] for name in columns)
    captures = read_content(directory, text.getvalue().encode(encoding)).captures
    assert [capture.label for capture in captures] == [Label(subject, "right") for subject in subjects]


@deterministic
@given(
    st.integers(0, len(MANIFEST)), st.integers(0, 10), st.binary(max_size=12) | subject_ids.map(str.encode)
)
def test_corrupt_manifest_is_read_or_rejected(directory, offset, deleted_count, inserted_bytes):
    try:
        captures = read_content(
            directory,
            MANIFEST.encode()[:offset] + inserted_bytes + MANIFEST.encode()[offset + deleted_count :],
        ).captures
    except InputError as error:
        assert "m.CSV" in str(error)
    else:
        assert captures and all(capture.label.subject.encode() for capture in captures)


def test_attribute_columns_ignore_case_spaces_and_blank_cells(directory):
    header = "path,subject, ATTRIBUTE.Home Site ,Attribute . floor\n"
    collection = read_content(directory, f"{header}a/1.png,7, north ,007\na/é 2.png,7,,\n")
    expected = [{"home_site": "north", "floor": "007"}, None]
    assert [capture.attributes for capture in collection.captures] == expected
    assert "'ATTRIBUTE.Home Site' as attribute.home_site" in collection.summary()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("attribute.site,notes", r"line 3: .* two values .*'north' \(line 2\) and 'south' \(line 3\)"),
        ("attribute.site,Attribute.Site", "line 1: two columns"),
        ("attribute.id,notes", "line 1: .* is reserved"),
        ("attribute.,notes", "line 1: .* must be a letter"),
    ],
)
def test_invalid_attribute_column_is_rejected_only_for_enrolment(directory, columns, message):
    content = f"path,subject,{columns}\na/1.png,7,north,\na/é 2.png,7,south,\n"
    with pytest.raises(InputError, match=message):
        read_content(directory, content)
    assert len(read_content(directory, content, labelled=False).captures) == 2
