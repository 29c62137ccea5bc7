"""The docstring entries that constructions share."""

import re
from collections.abc import Callable
from textwrap import indent

_COMMON_ENTRIES = {
    "parameters": """\
size : int or float, default=None
    The maximum number of rows, as a count or as a fraction of the input. Alone it
    is also the target; with ``epsilon``, whichever is reached first applies.
stratify : bool or "auto", default="auto"
    Whether ``y`` holds class labels. "auto" follows the model in a pipeline, and
    otherwise is True for strings, booleans, categories and integers that are not counts.
min_class_size : int, default=20
    Without ``size``, a class of at most this many rows is kept whole. With ``size``,
    "auto" gives each class this many rows, up to ``size // (4 * n_classes)``.
class_allocation : {"auto", "proportional", "balanced"} or dict, default="auto"
    How ``size`` is divided among the classes. "auto" gives rare classes more than their
    proportion. A dict maps labels to row counts. The weights restore the class priors.
random_state : int, RandomState instance or None, default=None
    Pass an int for a reproducible coreset.""",
    "execution": """\
{preprocessor}
n_jobs : int, default=None
    The number of threads. None means as many as BLAS may use.
verbose : bool, default=False
    Whether to show a progress bar.""",
    "preprocessor": """\
preprocessor : "auto", transformer or None, default="auto"
    Rows are selected in its output, and returned as they came in. "auto" leaves finite
    numeric input unchanged, and otherwise encodes, imputes and scales. None rejects such input.""",
    "cv": """\
cv : int, cross-validation splitter or iterable, default=None
    Its last split gives the training and validation rows of the search. None means a random
    stratified split, which keeps each group whole if ``fit`` is given ``groups``.""",
    "attributes": """\
coreset_ : Coreset
    The selected rows, with their targets, weights and indices.
groups_ : ndarray of shape (n_groups,) or None
    The class of each group, or None if the rows were one group.
preprocessor_ : transformer or None
    The fitted preprocessor, or None if the input was not encoded.
n_features_in_ : int
    The number of features seen in ``fit``.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if ``X`` had string column names.""",
}


def fill_docstring[T: type](**entries: str) -> Callable[[T], T]:
    """Return a class decorator that replaces each ``{name}`` in the docstring.

    A name is a key of ``entries``, "class_name", or a common entry. Entries may hold later ones.
    """

    def decorate_class(cls: T) -> T:
        for name, text in {**entries, "class_name": cls.__name__, **_COMMON_ENTRIES}.items():
            cls.__doc__ = cls.__doc__ and re.sub(
                rf"(^ *)?\{{{name}\}}",
                lambda match, text=text: indent(text, match[1] or ""),  # type: ignore[misc]
                cls.__doc__,
                flags=re.MULTILINE,
            )
        return cls

    return decorate_class
