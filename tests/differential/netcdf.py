"""netCDF files, as the netCDF4 package reads them."""

import os
import tempfile
import warnings
from pathlib import Path

import netCDF4
import numpy as np
from cases import checks_against
from expected import Expected

with_netcdf = checks_against("netCDF4")

CLASSIC_TYPES = ["int8", "int16", "int32", "float32", "float64"]
TYPES = [*CLASSIC_TYPES, "uint8", "uint16", "uint32", "int64", "uint64"]
NARROW_FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF4_CLASSIC"]
WIDE_FORMATS = ["NETCDF3_64BIT_DATA", "NETCDF4"]


def region_of(case, shape):
    def bound(extent):
        return None if case.chance(0.7) else case.integer(-extent - 1, extent + 1)

    def part(extent):
        if extent > 0 and case.chance(0.2):
            return case.integer(-extent, extent - 1)
        return slice(bound(extent), bound(extent), case.choice(1, 1, -1, 2, -3, 7, 40))

    return [part(extent) for extent in shape[: case.integer(0, len(shape))]]


def compare(case, path, name, region):
    """Has both sides read a variable, ours as the peer's type or as float64, and gives the peer's."""
    with netCDF4.Dataset(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the attributes that it leaves unused
        # The package is slow with steps, and does not always keep the shape of an empty region.
        theirs = np.ma.asarray(file[name][...])[(*region, ...)]
    own_type = theirs.dtype.name
    case.type = own_type if own_type.endswith("64") or case.chance() else "float64"
    case.call(dtype=case.type, path=path, variable=name, region=region)
    return Expected(theirs.astype(case.type))


def add_attributes(case, variable, stored, types):
    """Each rule at times, with numbers from among the values, and in types that may or may not hold them."""

    def numbers(count):
        pool = np.append(stored.ravel()[:50], np.array([0, 1, 9], stored.dtype))
        chosen = np.sort(case.random.choice(pool, count))
        chosen = chosen.astype(stored.dtype if case.chance(0.6) else case.choice(*types))
        return chosen + chosen.dtype.type(0.1) if case.chance(0.1) else chosen

    def factor(neutral):
        name = case.choice("float32", "float64", case.choice(*types))
        return np.array(neutral if case.chance(0.3) else case.random.uniform(0, 5)).astype(name)

    draws = {
        "missing_value": lambda: numbers(case.integer(1, 3)),
        "valid_range": lambda: numbers(case.choice(2, 2, 2, 1, 3)),
        "valid_min": lambda: numbers(1),
        "valid_max": lambda: numbers(1),
        "scale_factor": lambda: factor(1) if case.chance(0.95) else numbers(2),
        "add_offset": lambda: factor(0),
        "_Unsigned": lambda: case.choice("true", "true", "True", "TRUE", "false"),
    }
    for name, draw in draws.items():
        if case.chance(0.2 if name.startswith("valid") else 0.4):
            variable.setncattr(name, draw() if case.chance(0.95) else "none")
    # The package itself fails on unsigned bytes that have a valid range but no fill value.
    names = variable.ncattrs()
    if stored.dtype == "int8" and "_FillValue" not in names and any(name.startswith("valid") for name in names):
        variable.setncattr("_Unsigned", "false")
    # For one big-endian unsigned number, it compares with attributes whose bytes are swapped.
    if stored.ndim == 0 and variable.endian() == "big":
        variable.setncattr("_Unsigned", "false")
    # With these two the package casts, and NumPy does not define a cast of NaN or a huge value to an integer.
    scale, offset = (getattr(variable, name, None) for name in ("scale_factor", "add_offset"))
    if stored.dtype.kind == "f" and isinstance(scale, np.integer) and scale == 1 and offset == 0:
        variable.scale_factor = np.float32(1)


def write_variable(case, file, types):
    """Gives its full name and its shape."""
    has_groups, has_chunks = file.data_model == "NETCDF4", file.data_model.startswith("NETCDF4")
    shape = case.shape(may_be_empty=False)
    stored = np.array(case.tensor(shape).values)
    stored[case.random.random(shape) < 0.1] = netCDF4.default_fillvals[stored.dtype.str[1:]]
    unlimited = [case.chance(0.3) and (axis == 0 or has_groups) for axis in range(len(shape))]
    axes = [file.createDimension(f"axis{i}", None if unlimited[i] else shape[i]) for i in range(len(shape))]

    name = case.choice("v", "a/v", "/a/b/v") if has_groups else "v"
    options = {"fill_value": case.choice(None, None, False, case.random.choice(stored.ravel()))}
    datatype = stored.dtype
    if has_chunks and shape and (case.chance() or any(unlimited)):
        chunk = [case.integer(1 + extent // 20, extent) for extent in shape]
        options |= {"zlib": case.chance(), "chunksizes": chunk}
    if has_groups and stored.dtype.kind != "f" and not case.is_large and case.chance(0.1):
        members = {f"member{i}": value for i, value in enumerate(np.unique(stored))}
        datatype = file.createEnumType(stored.dtype, "Kind", members)
    elif has_chunks and case.chance(0.2):
        datatype, options["endian"] = stored.dtype.newbyteorder(">"), "big"
    variable = file.createVariable(name, datatype, axes, **options)
    variable.set_auto_maskandscale(False)
    variable[...] = stored
    add_attributes(case, variable, stored, types)

    # Another variable lies between this one's records, and may have more of them. With a second unlimited dimension
    # the package would then give uninitialised memory.
    if unlimited[:1] == [True] and not any(unlimited[1:]) and case.chance():
        other = file.createVariable("other", "int8", axes[:1])
        other[:] = np.ones(shape[0] + (0 if options["fill_value"] is False else case.integer(0, 2)))
    return name, variable.shape


@with_netcdf(*(f"load_netcdf {name}" for name in NARROW_FORMATS), types=CLASSIC_TYPES)
@with_netcdf(*(f"load_netcdf {name}" for name in WIDE_FORMATS), types=TYPES)
def load_netcdf(case):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "written.nc")
        with netCDF4.Dataset(path, "w", format=case.variant) as file:
            name, shape = write_variable(case, file, TYPES if case.variant in WIDE_FORMATS else CLASSIC_TYPES)
        return compare(case, path, name, region_of(case, shape))


def numeric_variables(group):
    for variable in group.variables.values():
        if isinstance(variable.datatype, np.dtype) and variable.datatype.kind in "iuf":
            yield f"{group.path.rstrip('/')}/{variable.name}", variable.shape
    for child in group.groups.values():
        yield from numeric_variables(child)


def load_public_files(case):
    """Every numeric variable of every file: whole in a large case, and else a region of a tenth of them."""
    expected, results = [], []
    for path in PUBLIC_FILES:
        with netCDF4.Dataset(path) as file:
            variables = list(numeric_variables(file))
        for name, shape in variables:
            if case.is_large or case.chance(0.1):
                expected.append(compare(case, path, name, [] if case.is_large else region_of(case, shape)))
                results += case.results
    case.results = results
    return expected


PUBLIC_FILES = sorted(Path(os.environ["MT_TEST_DATA"]).rglob("*.nc")) if "MT_TEST_DATA" in os.environ else []
if PUBLIC_FILES:
    with_netcdf("load_netcdf public")(load_public_files)
