"""Making a network: empty, with random weights, or from a checkpoint."""

from pathlib import Path

import jax
from flax import nnx

from leafjax.errors import LeafjaxError, unknown
from leafjax.models.conversion import CLASSIFIER
from leafjax.models.network import ACTIVATIONS, Head, Network
from leafjax.models.pretrained import converted_weights, own_normalisation
from leafjax.models.registry import IMAGENET_CLASSES, Architecture, Colour, architecture, is_builtin
from leafjax.models.weights import Tensors, load_weights, random_tensor, shapes_of, weights_of
from leafjax.progress import log


def create_model(
    name: str,
    num_classes: int = IMAGENET_CLASSES,
    weights: str | Path = "pretrained",
    *,
    hidden: tuple[int, ...] = (),
    activation: str = "relu",
    dropout: float | None = None,
    seed: int = 0,
) -> Network:
    """A network in evaluation mode, from normalised float NHWC images to logits.

    `weights` is "pretrained", "none", a Hugging Face name, or a .safetensors, .pth, .pt or .bin file;
    `normalisation` says how to scale images for them. 1000 classes keep the ImageNet classifier; any other
    number gets a new one, drawn from `seed`. `hidden` gives dense layers of those widths, and a new
    classifier, to a network that has none. `activation` is the hidden layers', and `dropout` the head's
    (None for the network's own).
    """
    entry = architecture(name)
    if is_builtin(name):
        network = empty_model(name, num_classes, hidden=hidden, activation=activation, dropout=dropout)
    else:  # its layers may have initialisers of their own
        network = _assemble(entry, num_classes, hidden, activation, dropout, nnx.Rngs(seed))
    shapes = shapes_of(network)
    tensors = {} if weights == "none" else _pretrained(entry, weights, shapes, num_classes, bool(hidden))
    if is_builtin(name):
        fresh = {
            path: random_tensor(path, shape, seed) for path, shape in shapes.items() if path not in tensors
        }
    else:
        fresh = weights_of(network)
    load_weights(network, fresh | tensors)
    return network


def empty_model(
    name: str,
    num_classes: int = IMAGENET_CLASSES,
    *,
    hidden: tuple[int, ...] = (),
    activation: str = "relu",
    dropout: float | None = None,
) -> Network:
    """The network with shapes in place of arrays, for `load_weights` to fill. Nothing is compiled."""
    entry = architecture(name)
    return nnx.eval_shape(lambda: _assemble(entry, num_classes, hidden, activation, dropout, _OneKey()))


def normalisation(name: str, weights: str | Path = "pretrained") -> tuple[Colour, Colour]:
    """The mean and standard deviation, on a scale of 0 to 1, that these weights expect."""
    entry = architecture(name)
    return (entry.mean, entry.std) if weights == "none" else own_normalisation(entry, weights)


class _OneKey(nnx.Rngs):
    """Gives one key again and again: an empty network draws nothing, and tracing each new key takes time."""

    def __init__(self) -> None:
        super().__init__(0)
        self.only = nnx.data(jax.random.key(0))

    def params(self) -> jax.Array:
        return self.only


def _assemble(
    entry: Architecture,
    num_classes: int,
    hidden: tuple[int, ...],
    activation: str,
    dropout: float | None,
    rngs: nnx.Rngs,
) -> Network:
    if activation not in ACTIVATIONS:
        raise unknown("activation", activation, ACTIVATIONS)
    if min((num_classes, *hidden)) < 1:
        raise LeafjaxError(
            f"num_classes and hidden widths must be at least 1, not {num_classes} and {hidden}."
        )
    if dropout is not None and not 0 <= dropout < 1:
        raise LeafjaxError(f"dropout must be at least 0 and below 1, not {dropout}.")
    network = entry.build(num_classes, rngs=rngs)
    own = network.head
    if hidden and not own.hidden:
        network.head = Head(own.channels, num_classes, grid=own.grid, hidden=tuple(hidden), rngs=rngs)
    network.head.activation = activation
    network.head.dropout = own.dropout if dropout is None else dropout
    network.least_size = entry.least_size
    network.eval()
    return network


def _pretrained(
    entry: Architecture, weights: str | Path, shapes: dict, num_classes: int, hidden: bool
) -> Tensors:
    """Those of the checkpoint's tensors that the network keeps."""
    trunk = {path: shape for path, shape in shapes.items() if path.startswith("stages/")}
    tensors = converted_weights(entry, weights, trunk, lambda: shapes_of(empty_model(entry.name)))
    classifier = {path: tensors.pop(path) for path in CLASSIFIER if path in tensors}
    given_hidden = hidden and not any(path.startswith("head/hidden/") for path in tensors)
    if num_classes != IMAGENET_CLASSES or given_hidden:
        return tensors
    classes = len(classifier[CLASSIFIER[1]]) if classifier else 0
    if classes == num_classes:
        return tensors | classifier
    if not classifier and not entry.has_classifier:
        log.warning(
            "%s was published without a classifier, so this one is random until it is trained.", entry.name
        )
        return tensors
    held = f"a classifier for {classes} classes" if classes else "no classifier"
    raise LeafjaxError(
        f"the weights {weights} have {held}, and num_classes={num_classes} asks for ImageNet's. "
        "Any other num_classes gets a new classifier."
    )
