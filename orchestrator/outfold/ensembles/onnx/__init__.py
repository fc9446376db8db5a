"""An ensemble as one ONNX graph, from raw columns to predictions. Start at `writing.py`."""
