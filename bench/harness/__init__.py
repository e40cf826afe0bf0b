"""Times weft beside its peers. Started by bench/run."""
