"""The backfill on Dask. `job` tells the steps. Its modules import Dask, so call `require_dask` first."""

from f3nb.errors import require


def require_dask() -> None:
    require("dask.dataframe", "dask")
    require("distributed", "dask")
