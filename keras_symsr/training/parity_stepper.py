"""Optimiser steps for a gated SymSR on a CPU, several times cheaper than through Keras.

The parameters are the free weights of the tied kernels, in an orthonormal basis. There a kernel is five small matrices,
and so are SOAP's covariances, which are otherwise as costly as the gradient.
"""

from collections import defaultdict

import numpy as np
from scipy import sparse

from keras_symsr.models.upscaler import Upscaler
from keras_symsr.models.warm_start import leaf_layers
from keras_symsr.training.objective import Plan, patch_rmse
from keras_symsr.training.parity_network import ParityNetwork, TiedShape, unpacking
from keras_symsr.training.patches import Patches
from keras_symsr.training.soap import State, soap_step


def _scaled_columns(matrix: sparse.csc_array, power: float) -> sparse.csc_array:
    """Each column over its length to that power."""
    return matrix @ sparse.diags_array(matrix.power(2).sum(axis=0) ** (-power / 2))


def _kernel_map(shape: TiedShape, zero_sum: bool) -> sparse.csc_array:
    """From the parameters to the flattened kernel that is applied."""
    orthonormal, taps = _scaled_columns(unpacking(shape), 1), shape.size**2
    if not zero_sum:
        return orthonormal
    return sparse.kron(np.eye(taps) - 1 / taps, sparse.eye_array(orthonormal.shape[0] // taps)) @ orthonormal


def _backward_order(shape: TiedShape) -> np.ndarray:
    """The error goes back through the kernel turned half a circle, with inputs for outputs."""
    entries = np.arange(unpacking(shape).shape[0]).reshape(shape.size**2, shape.packing.inputs.count, -1)
    return entries[::-1].swapaxes(1, 2).ravel()


class ParityStepper:
    def __init__(self, model: Upscaler, plan: Plan) -> None:
        self.plan, self._scale = plan, model.scale
        self._layers = [layer for layer in leaf_layers(model.network) if layer.weights]
        self._shapes = [TiedShape(layer.kernel_size, layer.fields_in, layer.fields_out) for layer in self._layers]
        self._network: ParityNetwork | None = None
        forward, backward, orthonormal = [], [], []
        # The places of matrices of one shape and kind, which are stepped as a stack.
        places, start = defaultdict(list), 0
        for layer, shape in zip(self._layers, self._shapes, strict=True):
            kernel = sparse.csr_array(_kernel_map(shape, layer.zero_sum))
            orthonormal.append(_kernel_map(shape, False))
            forward.append(_scaled_columns(unpacking(shape), 2).T @ kernel)
            backward.append(_scaled_columns(unpacking(shape.backward), 2).T @ kernel[_backward_order(shape)])
            for kind, (rows, columns) in shape.packing.shapes.items():
                if rows:
                    places[kind.members, rows, columns].append(start + np.arange(rows * columns).reshape(rows, columns))
                start += rows * columns
        self._to_kernels, self._to_forward, self._to_backward = (
            sparse.block_diag(blocks, "csr").astype(np.float32) for blocks in (orthonormal, forward, backward)
        )
        # A pair's parameter stands for two equal weights, each of which Adam would move by a whole step.
        self._stacks = [(np.array(stack), members**0.5) for (members, *_), stack in places.items()]
        self._states = [State.initial(*stack.shape) for stack, _ in self._stacks]
        self._parameters = np.concatenate([layer.kernel.numpy().ravel() for layer in self._layers]) @ self._to_kernels
        self._done = 0

    @staticmethod
    def suits(model: Upscaler) -> bool:
        origin = model.origin
        is_gated_symsr = origin.get("architecture") == "symsr" and origin["shape"]["gated"]
        return is_gated_symsr and not model.non_trainable_weights

    def state(self) -> list[np.ndarray]:
        return [np.array(self._done), self._parameters, *(array for state in self._states for array in state)]

    def restore(self, state: list[np.ndarray]) -> None:
        done, self._parameters, *arrays = state
        size, self._done = len(State._fields), int(done)
        self._states = [State(*arrays[n : n + size]) for n in range(0, len(arrays), size)]
        self._store_in_model()

    def kernels(self, parameters: np.ndarray) -> list[np.ndarray]:
        flat = np.split(self._to_kernels @ parameters, np.cumsum([layer.orbits.size for layer in self._layers])[:-1])
        return [kernel.reshape(layer.orbits.shape) for kernel, layer in zip(flat, self._layers, strict=True)]

    def _store_in_model(self) -> None:
        for layer, kernel in zip(self._layers, self.kernels(self._parameters), strict=True):
            layer.kernel.assign(kernel)

    def loss_and_gradient(self, batch: Patches) -> tuple[float, np.ndarray]:
        network = self._network = self._network or ParityNetwork(self._shapes, batch.inputs.shape[1])
        network.weights[:] = self._to_forward @ self._parameters
        network.backward_weights[:] = self._to_backward @ self._parameters
        count, side, loss = len(batch.inputs), batch.targets.shape[1] // self._scale, 0.0
        for first in range(0, count, network.lanes):
            # Spare lanes repeat a patch, and count for nothing.
            lanes = np.arange(first, first + network.lanes)
            inputs, targets, levels = (array.take(lanes, axis=0, mode="clip") for array in batch)
            outputs = network.forward(inputs.transpose(1, 2, 3, 0), levels.ravel())
            targets = targets.reshape(network.lanes, side, self._scale, side, -1).transpose(1, 3, 2, 4, 0)
            errors = outputs - np.ascontiguousarray(targets).reshape(outputs.shape)
            losses, shares = patch_rmse(0, errors.transpose(3, 0, 1, 2), np), (lanes < count) / np.float32(count)
            errors *= (shares / (losses * errors[..., 0].size)).astype(np.float32)
            network.backward(errors)
            loss += float(losses @ shares)
        return loss, network.take_gradient() @ self._to_forward

    def _step(self, gradient: np.ndarray) -> None:
        rate = self.plan.schedule.at(self._done)
        self._parameters = self._parameters * np.float32(1 - rate * self.plan.weight_decay)
        for n, (places, stride) in enumerate(self._stacks):
            direction, self._states[n] = soap_step(
                np,
                lambda due, then, otherwise: (then if due else otherwise)(),
                gradient[places],
                self._states[n],
                self._done,
            )
            self._parameters[places] -= rate * stride * direction
        self._done += 1

    def fit(self, patches: Patches) -> float:
        losses, size = [], self.plan.batch_size
        # A run that diverges is told by its loss.
        with np.errstate(all="ignore"):
            for start in range(0, len(patches.inputs), size):
                loss, gradient = self.loss_and_gradient(Patches(*(array[start : start + size] for array in patches)))
                if not np.isfinite(gradient @ gradient):
                    return float("nan")
                self._step(gradient)
                losses.append(loss)
        self._store_in_model()
        return float(np.mean(losses))
