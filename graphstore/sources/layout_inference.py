"""Inference of a directory's layout from its paths. An ambiguous layout is an error, never a guess.

A level is the set of distinct names at one depth of the tree. Its role is the placeholder that stands for
it in the pattern, such as `{hand}`, or `*` if the names identify no field.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..errors import InputError
from .patterns import BAND_REGEX, DEFAULT_FIELD_REGEXES, HAND_REGEX, Fields, Pattern, match_first
from .presets import PRESETS, PUT_WRIST_PATTERN, parse_pattern

SESSION_REGEX = r"(?:session|sess|ses|series|visit|day|week)[ _-]?\d+|(?:19|20)\d\d-\d\d-\d\d"
SHORT_SESSION_REGEX = r"s[ _-]?0?\d"  # some collections use this form for subjects
SMALL_NUMBER_REGEX = r"0?\d"
# Data set splits are never subjects. Whether two splits share subject ids cannot be inferred.
SPLIT_REGEX = (
    r"train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|dev|eval|gallery|probes?|query|enroll?|raw|rois?"
)

# The roles that names alone identify.
ROLE_REGEXES = {"{hand}": DEFAULT_FIELD_REGEXES["hand"], "{session}": SESSION_REGEX, "{band}": BAND_REGEX}
WILDCARD = "*"
NAME_SEPARATORS = "_- "


class AmbiguousLayout(InputError):
    """A directory's paths contain no labels, or have two interpretations."""

    code = "ambiguous_layout"


def infer_patterns(root: str, paths: Sequence[str]) -> list[Pattern]:
    """Return the patterns that label `paths`: a preset, or else those of a directory per subject.

    Args:
        root: The directory's absolute POSIX path.
        paths: The images' paths relative to `root`. There is at least one.

    Raises:
        AmbiguousLayout: The paths do not determine the labels.
    """
    palm_paths = [path for path in paths if not PUT_WRIST_PATTERN.search(path)] or paths
    for preset_name, preset in PRESETS.items():
        fields_by_path = {path: fields for path in palm_paths if (fields := preset.match(root, path))}
        if len(fields_by_path) <= len(palm_paths) / 2:
            continue
        _check_preset_subjects(preset_name, root, fields_by_path)
        _check_unique_labels(preset_name, fields_by_path)
        if unmatched_paths := [path for path in palm_paths if path not in fields_by_path]:
            raise AmbiguousLayout(
                f"Most file names match {preset.title}, but {unmatched_paths[0]} does not. "
                f"Pass pattern={preset_name!r} to skip such images, or another `pattern`.",
                parameters=["pattern"],
                path=unmatched_paths[0],
                patterns=[preset_name],
            )
        return [preset]
    return _infer_tree_patterns(root, paths)


def _check_preset_subjects(preset_name: str, root: str, fields_by_path: dict[str, Fields]) -> None:
    """Raise AmbiguousLayout if the directory names give other subjects than the preset does."""
    try:
        tree_patterns = _infer_tree_patterns(root, list(fields_by_path))
    except AmbiguousLayout:
        return
    tree_subjects = {
        path: fields["subject"]
        for path in fields_by_path
        if (fields := match_first(tree_patterns, root, path))
    }
    if len(set(tree_subjects.values())) < 2:
        return
    for path, tree_subject in tree_subjects.items():
        if fields_by_path[path]["subject"].lstrip("0") not in tree_subject:
            alternatives = [pattern.text for pattern in tree_patterns if pattern.match(root, path)]
            raise _create_ambiguity_error(root, path, [preset_name, *alternatives])


def _check_unique_labels(preset_name: str, fields_by_path: dict[str, Fields]) -> None:
    """Raise AmbiguousLayout if the preset gives two files the same fields."""
    path_by_fields: dict[tuple[str, ...], str] = {}
    for path, fields in fields_by_path.items():
        first_path = path_by_fields.setdefault(tuple(fields.values()), path)
        if first_path != path:
            raise AmbiguousLayout(
                f"{first_path} and {path} would get the same labels. Pass the directory of one of them, "
                f"or pattern={preset_name!r} to read both.",
                parameters=["pattern"],
                path=path,
                patterns=[preset_name],
            )


def _infer_tree_patterns(root: str, paths: Sequence[str]) -> list[Pattern]:
    """Return one pattern for each depth that has images. They must agree on the subject level."""
    paths_by_depth: defaultdict[int, list[str]] = defaultdict(list)
    for path in paths:
        paths_by_depth[path.count("/")].append(path)
    depths = sorted(paths_by_depth)
    pattern_texts = [_infer_pattern_text(root, paths_by_depth[depth]) for depth in depths]

    subject_prefixes = {text.partition("{subject}")[0] for text in pattern_texts}
    if len(subject_prefixes) > 1:
        shallowest_directories = pattern_texts[0].rpartition("/")[0]
        alternatives = [f"{shallowest_directories}/**/*", pattern_texts[-1]]
        raise _create_ambiguity_error(root, paths_by_depth[depths[-1]][0], alternatives)
    return [Pattern(text) for text in pattern_texts]


@dataclass(frozen=True)
class _Tree:
    """Paths of equal depth: each directory level's names and role, from the top, and the file names."""

    levels: list[set[str]]
    roles: list[str]
    file_names: set[str]

    @classmethod
    def from_paths(cls, paths: Sequence[str]) -> _Tree:
        components = [path.split("/") for path in paths]
        *levels, file_names = (set(names) for names in zip(*components, strict=True))
        return cls(levels, _infer_roles(levels), file_names)

    def is_split(self, depth: int) -> bool:
        return _all_match(SPLIT_REGEX, self.levels[depth])

    def may_be_session(self, depth: int) -> bool:
        """Return whether the names, such as `s1` or `2`, could be either sessions or subjects."""
        return _all_match(f"{SHORT_SESSION_REGEX}|{SMALL_NUMBER_REGEX}", self.levels[depth])

    def format_pattern(self, subject_depth: int, session_depth: int | None = None) -> str:
        """Return the pattern with the subject at `subject_depth`, and the session unless it has a level."""
        roles = list(self.roles)
        roles[subject_depth] = self._infer_subject_role(subject_depth)
        if session_depth is not None and "{session}" not in roles:
            roles[session_depth] = "{session}"
        directory_pattern = "/".join(roles)
        return f"{directory_pattern}/{_infer_file_pattern(self.file_names, directory_pattern)}"

    def _infer_subject_role(self, depth: int) -> str:
        """Return the subject level's role. A directory per palm, such as `007_L`, also names the hand."""
        if "{hand}" not in self.roles:
            for separator in NAME_SEPARATORS:
                if _all_match(f".+{separator}(?:{HAND_REGEX})", self.levels[depth]):
                    return f"{{subject}}{separator}{{hand}}"
        return "{subject}"


def _infer_pattern_text(root: str, paths: Sequence[str]) -> str:
    """Return the pattern of `paths`, which all have the same depth."""
    tree = _Tree.from_paths(paths)
    candidate_depths = _find_subject_candidates(tree)
    if all(tree.is_split(depth) for depth in candidate_depths):
        raise _create_no_subject_error(tree, paths[0])
    if len(candidate_depths) == 1:
        return tree.format_pattern(candidate_depths[0])

    outer_depth, inner_depth = candidate_depths[0], candidate_depths[-1]
    subject_first_pattern = tree.format_pattern(outer_depth, inner_depth)
    if len(candidate_depths) == 2 and _is_subject_above_session(tree, outer_depth, inner_depth):
        return subject_first_pattern
    session_first_pattern = tree.format_pattern(inner_depth, outer_depth)
    raise _create_ambiguity_error(root, paths[0], [subject_first_pattern, session_first_pattern])


def _find_subject_candidates(tree: _Tree) -> list[int]:
    """Return the depths of the levels that have no role and are not just enclosing directories."""
    unassigned_depths = [depth for depth, role in enumerate(tree.roles) if role == WILDCARD]
    varying_depths = [depth for depth in unassigned_depths if len(tree.levels[depth]) > 1]
    if all(tree.is_split(depth) or tree.may_be_session(depth) for depth in varying_depths):
        # No level clearly lists subjects, so a level with a single name may be the only subject.
        return unassigned_depths
    return [depth for depth in unassigned_depths if depth in varying_depths or tree.may_be_session(depth)]


def _is_subject_above_session(tree: _Tree, outer_depth: int, inner_depth: int) -> bool:
    """Return whether the outer level can only be subjects, and the inner level only sessions."""
    if "{session}" in tree.roles or tree.is_split(outer_depth) or tree.may_be_session(outer_depth):
        return False
    if "{hand}" in tree.roles:
        return tree.may_be_session(inner_depth)
    # A bare 1 or 2 could be a hand.
    return _all_match(SHORT_SESSION_REGEX, tree.levels[inner_depth])


def _infer_file_pattern(file_names: Iterable[str], directory_pattern: str) -> str:
    """Return the pattern of the file names. If they share one format, as `left_1`, it may have fields."""
    # Each list alternates words and separators.
    token_lists = [re.split("([_ -])", name.rpartition(".")[0]) for name in file_names]
    separator_sequences = {tuple(tokens[1::2]) for tokens in token_lists}
    if len(separator_sequences) > 1:
        return "{sample}"
    [separators] = separator_sequences

    word_lists = [tokens[::2] for tokens in token_lists]
    word_columns = [set(column) for column in zip(*word_lists, strict=True)]
    roles = [WILDCARD if role in directory_pattern else role for role in _infer_roles(word_columns)]
    if set(roles) == {WILDCARD}:
        return "{sample}"
    if roles[-1] == WILDCARD:
        roles[-1] = "{sample}"
    return "".join(role + separator for role, separator in zip(roles, [*separators, ""], strict=True))


def _infer_roles(levels: Iterable[set[str]]) -> list[str]:
    """Return each level's role. A field goes to the first level whose names all match its regex."""
    roles: list[str] = []
    for names in levels:
        for role, regex in ROLE_REGEXES.items():
            if role not in roles and _all_match(regex, names):
                roles.append(role)
                break
        else:
            roles.append(WILDCARD)
    return roles


def _all_match(regex: str, names: Iterable[str]) -> bool:
    return all(map(re.compile(regex, re.IGNORECASE).fullmatch, names))


def _create_no_subject_error(tree: _Tree, path: str) -> AmbiguousLayout:
    if tree.roles and WILDCARD not in tree.roles:
        # Only hand, session or band levels: the root itself is probably a subject's directory.
        example_pattern = "/".join(["{subject}", *tree.roles, "{sample}"])
    else:
        example_pattern = "/".join([*tree.roles, "{subject}_{sample}"])
    return AmbiguousLayout(
        f"The path {path} names no subject. Use a directory per subject, a manifest, "
        f"or a pattern, as in pattern={example_pattern!r}.",
        code="missing_label",
        parameters=["pattern"],
        path=path,
        patterns=[example_pattern],
    )


def _create_ambiguity_error(root: str, path: str, pattern_texts: list[str]) -> AmbiguousLayout:
    """Return the error that shows the label that each of `pattern_texts` would give `path`."""
    lines = [f"The labels of {path} can be read in two ways. Choose one, or give a manifest:"]
    for text in pattern_texts:
        fields = parse_pattern(text).match(root, path) or {}
        values = [f"{name} {fields[name]}" for name in ("subject", "hand", "session") if name in fields]
        lines.append(f"  pattern={text!r}  ({', '.join(values)})")
    return AmbiguousLayout("\n".join(lines), parameters=["pattern"], path=path, patterns=pattern_texts)
