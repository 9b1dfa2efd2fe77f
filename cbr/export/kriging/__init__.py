"""Kriging as a graph. Each file is the counterpart of that with its name in `reuse/kriging/`.

The weights and the trend depend on which features a query has, so the graph works them out, from
sums that the engine took, or in a model that learns, from the cases. `resolvent` stands in for the
Cholesky factor. Unless a name says otherwise, a tensor's axes are the batch, the lanes, and those
of a matrix.
"""
