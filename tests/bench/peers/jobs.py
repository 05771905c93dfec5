"""The whole jobs of ours/jobs.cpp, for every peer whose tensors carry their own gaps: as NaN, or as numpy.ma does."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import NamedTuple

from .peer import Peer

NAN = float("nan")
PATCH = 5


class Library(NamedTuple):
    """The calls in which the libraries differ. The reductions take a tensor and an axis, and skip gaps."""

    # The module that has `sqrt`, `where` and the like.
    xp: ModuleType
    count: Callable
    sum: Callable
    mean: Callable
    max: Callable
    median: Callable
    gelu: Callable
    # Takes a tensor, and the zeros to put before and after each of its last two axes.
    pad: Callable
    keep_where: Callable
    # Broadcasts its first argument to the second, and gives it the gaps of that.
    with_gaps_of: Callable = lambda values, x: values + 0 * x


def offer_jobs(peer: Peer, library: Library, only: Iterable[str] | None = None, name: str = "") -> None:
    for job, function in {**on_grids(library), **on_images(library), **in_models(library), **more(library)}.items():
        if only is None or job in only:
            peer.offer(job, function, name)


def by_name(*functions: Callable) -> dict[str, Callable]:
    return {function.__name__: function for function in functions}


def on_grids(library: Library) -> dict[str, Callable]:
    xp = library.xp

    def rmse(a, b):
        error = a - b
        return xp.sqrt(library.mean(error * error, 1))

    def vegetation(infrared, red):
        total = infrared + red
        return library.keep_where((infrared - red) / total, total > 0.2)

    def vapour_pressure(celsius):
        return 6.112 * xp.exp(17.67 * celsius / (celsius + 243.5))

    def humidity(air, dew_point):
        return xp.clip(100 * vapour_pressure(dew_point) / vapour_pressure(air), 0, 100)

    def standardise(x):
        centred = x - library.mean(x, 0)
        return centred / xp.sqrt(library.mean(centred * centred, 0))

    def trend(x, time):
        own_times = library.with_gaps_of(time, x)
        centred = own_times - library.mean(own_times, 0)
        return library.sum(centred * (x - library.mean(x, 0)), 0) / library.sum(centred * centred, 0)

    def anomaly(sea, _month, latitude):
        """The months come in order, so a reshape can group them."""
        years = sea.reshape(-1, 12, *sea.shape[1:])
        departure = (years - library.mean(years, 0)).reshape(sea.shape)
        weights = xp.cos(latitude[:, 0])
        return (library.sum(departure, 2) * weights).sum(1) / (library.count(departure, 2) * weights).sum(1)

    return by_name(rmse, vegetation, humidity, standardise, trend, anomaly)


def on_images(library: Library) -> dict[str, Callable]:
    xp = library.xp

    def clipped_stack(frames):
        distance = abs(frames - library.median(frames, 0))
        return library.mean(library.keep_where(frames, distance <= 3 * 1.4826 * library.median(distance, 0)), 0)

    def patch_fill(image):
        """The slots of the patches are shifted views, so the patches are never stored."""
        height, width = (extent - PATCH + 1 for extent in image.shape[2:])
        corners = list(itertools.product(range(PATCH), repeat=2))

        def slots(plane):
            return [plane[..., row : row + height, column : column + width] for row, column in corners]

        def fold(planes):
            margins = [((row, PATCH - 1 - row), (column, PATCH - 1 - column)) for row, column in corners]
            return sum(library.pad(plane, *margin) for plane, margin in zip(planes, margins))

        known = image == image
        count = sum(slots(xp.where(known, xp.ones_like(image), 0)))
        has_values = xp.clip(count, 0, 1)
        mean = sum(slots(xp.where(known, image, 0))) / xp.clip(count, 1, None)
        whole = [xp.where(flags, values, mean) for flags, values in zip(slots(known), slots(image))]
        return xp.where(known, image, fold(whole) / fold([has_values] * len(corners)))

    return by_name(clipped_stack, patch_fill)


def in_models(library: Library) -> dict[str, Callable]:
    xp = library.xp

    def norm_gelu(x, gain, bias):
        """A row is all gaps or has none, so plain means will do."""
        centred = x - x.mean(-1)[..., None]
        return library.gelu(centred / xp.sqrt((centred * centred).mean(-1)[..., None] + 1e-5) * gain + bias)

    def entropy(logits):
        scaled = logits / 0.7
        shifted = scaled - library.max(scaled, 1)[:, None]
        logs = shifted - xp.log(library.sum(xp.exp(shifted), 1))[:, None]
        return -library.sum(xp.exp(logs) * logs, 1)

    return by_name(norm_gelu, entropy)


def more(library: Library) -> dict[str, Callable]:
    xp = library.xp

    def steepness(height):
        east, north = height[1:-1, 2:] - height[1:-1, :-2], height[2:, 1:-1] - height[:-2, 1:-1]
        return xp.sqrt(east * east + north * north) / 2

    def calibrate(counts, dark, gain):
        signal = library.keep_where(counts - dark, counts != 255) * gain
        return xp.maximum(signal, 0.1 * signal)

    def wind(east, north):
        speed = xp.sqrt(east * east + north * north)
        return [speed, east / speed, north / speed]

    def scores(forecast, observed):
        error = forecast - observed
        size = abs(error)
        return [library.mean(error, 0), library.mean(size, 0), library.max(size, 0)]

    return by_name(steepness, calibrate, wind, scores)


def offer_running_sums(peer: Peer, xp: ModuleType) -> None:
    """Rolling statistics from the differences of running sums, which take linear time."""

    def window_sums(x, length):
        running = xp.cumsum(x, 0)
        return xp.concatenate([running[:length], running[length:] - running[:-length]])

    def count_and_values(x, length):
        known = x == x
        return window_sums(xp.where(known, xp.ones_like(x), 0), length), xp.where(known, x, 0)

    def moving_mean(x, length):
        count, values = count_and_values(x, length)
        return xp.where(count > 0, window_sums(values, length) / count, NAN)

    def moving_stddev(x, length):
        count, values = count_and_values(x, length)
        return stddev_from_sums(xp, count, window_sums(values, length), window_sums(values * values, length))

    for job, function in by_name(moving_mean, moving_stddev).items():
        peer.offer(job, function, "running_sums")


def stddev_from_sums(xp: ModuleType, count, total, squares):
    return xp.where(count > 1, xp.sqrt(xp.clip(squares - total * total / count, 0, None) / (count - 1)), NAN)
