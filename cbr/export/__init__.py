"""One partition as one ONNX model, for a game, the JVM or a browser.

`exporting` picks the cases, `gathering` puts them into the columns that `layout` gives them, and
`graph` joins the stages: `scoring` (with each measure's arithmetic in `losses`), `top_k`, `rules`,
then `advising` or `planning`, and `selection`. All are written with the `Tensor` of `tensors`. The
host is the program that runs the model.
"""
