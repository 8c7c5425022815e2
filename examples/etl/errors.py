"""Expected failures, which are reported as one line with no traceback."""


class EtlError(Exception):
    exit_code = 1


class LayoutError(EtlError):
    """The content is not shaped the way its parser expects."""


class RefusedError(EtlError):
    exit_code = 77  # The runner's own code for a refusal.
