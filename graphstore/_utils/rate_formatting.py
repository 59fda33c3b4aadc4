"""Formatting of rates as percentages, shared by the evaluation report and the CLI."""

import math

MAX_SIGNIFICANT_DIGITS = 3


def format_measured_rate(rate: float, trial_count: int) -> str:
    """Return the fraction `rate` as a percentage, with no more decimals than `trial_count` resolves."""
    if rate in (0, 1):
        return f"{rate:.0%}"
    # Significant digits are counted from the nearer of 0% and 100%.
    exponent = math.floor(math.log10(100 * min(rate, 1 - rate)))
    significant_decimals = MAX_SIGNIFICANT_DIGITS - 1 - exponent
    resolved_decimals = math.ceil(math.log10(trial_count / 100))
    decimals = max(0, min(resolved_decimals, significant_decimals))
    resolution = 10.0**-decimals
    if 100 * rate < resolution:
        return f"<{resolution:.{decimals}f}%"
    return f"{min(100 * rate, 100 - resolution):.{decimals}f}%"


def format_target_rate(rate: float) -> str:
    """Return a configured fraction, such as a target FMR, as a percentage without trailing zeros."""
    return f"{100 * rate:.6f}".rstrip("0").rstrip(".") + "%"


def format_interval(low: float, high: float, trial_count: int) -> str:
    """Return the confidence interval of a rate that was measured on `trial_count` trials."""
    return f"{format_measured_rate(low, trial_count)} to {format_measured_rate(high, trial_count)}"
