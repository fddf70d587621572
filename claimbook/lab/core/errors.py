"""The lab's exceptions."""


class LabError(ValueError):
    """An invalid argument or input file, such as a layer that the model lacks."""


class ModelUnavailableError(RuntimeError):
    """The model could not be found, fetched or loaded."""

    # `verify` then writes no receipt, since nothing was measured.
    cannot_start = True
