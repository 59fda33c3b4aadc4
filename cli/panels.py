"""The headings under which `--help` groups the commands."""

ANALYSIS = "Analyse"
CORRECTION = "Correct a store"
ENROLMENT = "Enrol"
EXAMPLES = "Try it"
MAINTENANCE = "Maintain a store"
SEARCH = "Search"
