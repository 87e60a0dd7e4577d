"""Stand-ins for Mosaic GPU's operations, so that a kernel's own code runs on a CPU."""

import contextlib
import math

import jax
import jax.numpy as jnp
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu


@contextlib.contextmanager
def on_plain_arrays():
    """Runs kernels of one warpgroup as ordinary JAX code, in which nothing is asynchronous."""
    place = {"group": 0}

    def blank(kind):
        garbage = jnp.nan if jnp.issubdtype(kind.dtype, jnp.floating) else 12345
        return jax.new_ref(jnp.full(kind.shape, garbage, kind.dtype))

    def kernel(body, *, out_type, scratch_types, grid, grid_names, **_):
        def run(*arrays):
            outputs = jax.tree.map(blank, out_type)
            refs = [*map(jax.new_ref, arrays), *jax.tree.leaves(outputs)]

            def block(index, _):
                place.update(zip(grid_names, jnp.unravel_index(index, grid), strict=True))
                body(*refs, **{name: blank(kind) for name, kind in scratch_types.items()})

            jax.lax.fori_loop(0, math.prod(grid), block, None)
            return jax.tree.map(lambda ref: ref[...], outputs)

        return run

    def copy(source, target, barrier=None):
        target[...] = source[...]

    def wgmma(total, left, right):
        total[...] += left[...].astype("f4") @ right[...].astype("f4")

    stand_ins = {
        "kernel": kernel,
        "SMEM": lambda shape, dtype, **_: jax.ShapeDtypeStruct(shape, dtype),
        "Barrier": lambda **_: jax.ShapeDtypeStruct((1,), "f4"),
        "ACC": lambda shape, dtype: jax.new_ref(jnp.zeros(shape, dtype)),
        "load": lambda ref, **_: ref[...],
        "layout_cast": lambda array, _: array,
        "broadcasted_iota": lambda *shape, layout: jax.lax.broadcasted_iota(*shape),
        "copy_gmem_to_smem": copy,
        "copy_smem_to_gmem": copy,
        "wgmma": wgmma,
    }
    waits = "barrier_arrive", "barrier_wait", "commit_smem", "wait_smem_to_gmem", "async_prefetch"
    with pytest.MonkeyPatch.context() as patch:
        for name, stand_in in (stand_ins | dict.fromkeys(waits, lambda *_, **__: None)).items():
            patch.setattr(plgpu, name, stand_in)
        patch.setattr(pl, "run_scoped", lambda body, total: body(total))
        patch.setattr(jax.lax, "axis_index", place.get)
        yield
