"""Templates of generated palms, seen through a generated sensor mark."""

from functools import cache

from graphstore import extract
from graphstore.synthetic import generate_palm_image
from graphstore.synthetic.marks import add_sensor_mark


@cache
def generate_marked_image(palm, session=1, mark=None, seed=0, kind="crop"):
    image = _generate_image(palm, session, kind)
    return image if mark is None else add_sensor_mark(image, mark, seed)


@cache
def extract_marked(palm, session=1, mark=None, seed=0, kind="crop"):
    return extract(generate_marked_image(palm, session, mark, seed, kind))


@cache
def _generate_image(palm, session, kind):
    return generate_palm_image(palm, session, kind=kind)
