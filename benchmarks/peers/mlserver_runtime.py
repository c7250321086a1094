"""An MLServer runtime around the hashed model. Its inputs are tensors of `name=value` tokens.

Its client has already binned the numbers, so that this peer has less to do than the others.
"""

import os
import pickle
from pathlib import Path

import numpy as np
from crossed import with_crosses
from hashed import probabilities
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse

TOP_K = 10


class Runtime(MLModel):
    async def load(self) -> bool:
        self._model = pickle.loads(Path(os.environ["PEER_MODEL"]).read_bytes())
        self._is_crossed = os.environ["PEER_FEATURES"] == "crossed"
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        context, ads = payload.inputs
        (count, width), shared, tokens = ads.shape, context.data.root, ads.data.root
        if self._is_crossed:
            own = [tokens[row * width : (row + 1) * width] for row in range(count)]
            rows = with_crosses(shared, own)
        else:
            rows = [shared + tokens[row * width : (row + 1) * width] for row in range(count)]
        scores = probabilities(self._model, rows)
        best = np.argsort(-scores, kind="stable")[:TOP_K]
        outputs = {"best": best, "scores": scores[best]}
        encoded = [NumpyCodec.encode_output(name, values) for name, values in outputs.items()]
        return InferenceResponse(model_name=self.name, outputs=encoded)
