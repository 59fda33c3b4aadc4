"""A property test of image decoding on corrupted files."""

from hypothesis import given, settings
from hypothesis import strategies as st

from graphstore.errors import RejectedImage
from graphstore.sources.images import read_image


def check_corrupted_files(files):
    """Assert that each of `files`, with a few header bytes changed, is decoded or rejected with a reason."""

    @settings(max_examples=300, derandomize=True, deadline=None)
    @given(
        st.sampled_from(list(files)),
        st.dictionaries(st.integers(0, 300), st.integers(0, 255), min_size=1, max_size=4),
    )
    def check_file(original_data, changes):
        data = bytearray(original_data)
        for index, value in changes.items():
            data[index] = value
        try:
            pixels, _ = read_image(bytes(data))
        except RejectedImage as error:
            assert str(error)
        else:
            assert pixels.ndim == 2 and 0 <= pixels.min() <= pixels.max() <= 1

    check_file()
