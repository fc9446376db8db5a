"""`outfold score`: trained models on new rows, and how those rows differ from training's."""
