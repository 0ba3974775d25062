"""The recorder knows a model's calls by this file's path."""

import torch


class Module:
    def __call__(self, *inputs):
        return self.forward(*inputs)

    def _apply(self, size):
        self.weights = torch.Tensor(size)
        return self

    def apply(self, function):
        function(self)

    def cuda(self, size):
        return self._apply(size)
