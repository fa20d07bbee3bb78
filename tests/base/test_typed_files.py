import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fewview_base.errors import InputError
from fewview_base.typed_files import MAX_DEPTH, format_yaml, parse_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("azimuth: 045", {"azimuth": 45}),
        ("[090, -030, 0o17, 0x1F, 1e-4, 1.5E3, .5, 007.5]", [90, -30, 15, 31, 1e-4, 1500.0, 0.5, 7.5]),
        ("[no, on, 1:30, 2024-05-01, =, true, null]", ["no", "on", "1:30", "2024-05-01", "=", True, None]),
        (
            "{01: a, 1: b, 1.10: c, null: d, true: e}",
            {"01": "a", "1": "b", "1.10": "c", "null": "d", "true": "e"},
        ),
        ("[own.py:First, s3://bucket/a]", ["own.py:First", "s3://bucket/a"]),
        ("a: &lens {K: 1, t: 2}\nb: {<<: *lens, t: 3}", {"a": {"K": 1, "t": 2}, "b": {"K": 1, "t": 3}}),
        (b"\xef\xbb\xbfviews: 3\r\n", {"views": 3}),
        ("views: 3".encode("utf-16"), {"views": 3}),
        ("# nothing", None),
    ],
)
def test_yaml_is_read_as_version_1_2_with_names_as_text(text, value):
    assert repr(parse_yaml(text, "file")) == repr(value)


words = st.text("0189.eE+-_:ox=~", max_size=5) | st.sampled_from(
    ["no", "On", "null", "2024-05-01", "<<", "é"]
)
values = words | st.floats(allow_nan=False) | st.integers() | st.booleans() | st.none()


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(words, values | st.lists(values, max_size=4), max_size=4))
def test_what_is_written_reads_back_the_same_in_both_versions(document):
    text = format_yaml(document)
    assert parse_yaml(text, "file") == yaml.safe_load(text) == document


def doubled(line):
    return "a0: &a0 {k: 1}\n" + "".join(line.format(n + 1, n) for n in range(25))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a: 1\nb: 2\na: 3", "line 3.*'a' is given twice"),
        ("a: [1", "line 1: not valid YAML"),
        ("[1, 2]: a", "a key must be a name"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: !!bool maybe", "not valid YAML"),
        ("%YAML 1.7\n---\na: 1", "not valid YAML"),
        (b"a: \xff", "not valid YAML"),
        ("#" * (2 << 20), "larger than the limit"),
        ("[" * (MAX_DEPTH + 2) + "]" * (MAX_DEPTH + 2), "levels of nesting"),
        ("[" * 100_000, "levels of nesting"),
        ("&a [*a]", "levels of nesting"),
        (doubled("a{0}: &a{0} [*a{1}, *a{1}]\n"), "200,000 values"),
        (doubled("a{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n"), "200,000 values"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_is_refused_with_the_name_and_cause(text, reason):
    with pytest.raises(InputError, match=f"^file.*{reason}"):
        parse_yaml(text, "file")
