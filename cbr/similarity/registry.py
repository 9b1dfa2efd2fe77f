"""Every built-in measure. A new one is a file with `RECIPES`, and its line here."""

from cbr.similarity import (
    bag,
    curves,
    cyclic,
    edit_distance,
    equality,
    fuzzy,
    grid,
    lookup,
    objects,
    ordinal,
    position,
    quantile,
    scale,
    tags,
    taxonomy,
    time_warping,
)

RECIPES = (
    *equality.RECIPES,
    *lookup.RECIPES,
    *ordinal.RECIPES,
    *taxonomy.RECIPES,
    *curves.RECIPES,
    *cyclic.RECIPES,
    *scale.RECIPES,
    *quantile.RECIPES,
    *fuzzy.RECIPES,
    *tags.RECIPES,
    *position.RECIPES,
    *edit_distance.RECIPES,
    *time_warping.RECIPES,
    *bag.RECIPES,
    *grid.RECIPES,
    *objects.RECIPES,
)
