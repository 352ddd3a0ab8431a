from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from s2cfcm.commands.options import Overwrite
from s2cfcm_common.errors import InputError


def segment(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="One image, or the bands of one scene.")],
    out: Annotated[Path, typer.Option(metavar="PNG", help="The image, painted by cluster.")],
    clusters: Annotated[
        str, typer.Option(metavar="N|auto", help="How many clusters; auto judges from the image.")
    ] = "auto",
    smooth: Annotated[int, typer.Option(metavar="RADIUS", help="For noisy scans: let nearby pixels agree.")] = 0,
    palette: Annotated[bool, typer.Option("--palette", help="Paint in distinct colours, as stacks are.")] = False,
    numbers: Annotated[
        Path | None,
        typer.Option(metavar="PNG", help="Also write each pixel's cluster number."),
    ] = None,
    memberships: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write a map for each cluster.")] = None,
    fuzzifier: Annotated[
        float | None,
        typer.Option(metavar="M", help="How softly clusters overlap: above 1, and usually 2 if not given."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seeds the sampling of a large image.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Segment a colour image or a stack of bands.

    Example: s2cfcm segment t1.png t2.png pd.png --out tissues.png --clusters 4 --smooth 1
    """
    import numpy as np

    from s2cfcm import display
    from s2cfcm.segmentation.painting import Outputs, cluster_colours, write_pictures
    from s2cfcm.segmentation.reading import read_picture
    from s2cfcm.segmentation.segmenting import segment_image
    from s2cfcm_common.storage import locked

    if clusters != "auto" and not (clusters.isdecimal() and len(clusters) < 10):
        raise InputError(f"--clusters must be a whole number or auto, not {clusters!r}.")
    count = None if clusters == "auto" else int(clusters)
    outputs = Outputs(out, numbers, memberships)
    lock = locked(memberships) if memberships else nullcontext()
    with lock, display.working("Segmenting. A first run also compiles the kernels."):
        outputs.require_free(images, overwrite)
        picture = read_picture(images)
        try:
            found = segment_image(
                picture.bands,
                count,
                m=fuzzifier,
                smooth=smooth,
                mask=picture.shown,
                scale_bands=picture.stacked,
                seed=seed,
            )
        except InputError as error:
            raise InputError(f"{images[0]}: {error}") from None
        colours = cluster_colours(picture, found, palette)
        write_pictures(found, colours, outputs)

    shares = np.bincount(found.labels.ravel(), minlength=len(colours)) / np.count_nonzero(picture.shown)
    rows = [
        [str(k), f"{shares[k]:.1%}", f"#{colour.tobytes().hex()}", " ".join(f"{value:.5g}" for value in centre[:6])]
        for k, (colour, centre) in enumerate(zip(colours, found.centres, strict=True))
    ]
    centre = "centre" if picture.bands.shape[2] <= 6 else "centre, first six bands"
    display.show_table(f"{len(colours)} clusters, written to {out}", ["cluster", "pixels", "colour", centre], rows)
