"""The names in other programs' face regions follow their tags."""

import json

import pytest

from app.usecases.editing.history import undo_edit
from app.usecases.editing.vocabulary import change_tag, delete_tags, rename_tag
from app.usecases.xmp.sync import get_unwritten_photo_ids
from tests.fixtures.images import make_xmp, save_image
from tests.fixtures.xmp import run_exiftool

PACKET = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:m="http://www.metadataworkinggroup.com/schemas/regions/"
 xmlns:a="http://ns.adobe.com/xmp/sType/Area#" xmlns:MP="http://ns.microsoft.com/photo/1.2/"
 xmlns:MPRI="http://ns.microsoft.com/photo/1.2/t/RegionInfo#"
 xmlns:MPReg="http://ns.microsoft.com/photo/1.2/t/Region#">
<m:Regions rdf:parseType="Resource"><m:RegionList><rdf:Bag>
<rdf:li><rdf:Description m:Name="Ada" m:Type="Face">
 <m:Area a:x="0.3" a:y="0.3" a:w="0.2" a:h="0.2"/></rdf:Description></rdf:li>
<rdf:li rdf:parseType="Resource"><m:Name>Bo</m:Name><m:Type>Face</m:Type>
 <m:Area a:x="0.7" a:y="0.7" a:w="0.2" a:h="0.2"/></rdf:li>
</rdf:Bag></m:RegionList></m:Regions>
<MP:RegionInfo rdf:parseType="Resource"><MPRI:Regions><rdf:Bag>
<rdf:li MPReg:PersonDisplayName="Ada" MPReg:Rectangle="0.2, 0.2, 0.2, 0.2"/>
</rdf:Bag></MPRI:Regions></MP:RegionInfo>
</rdf:Description></rdf:RDF></x:xmpmeta>"""
EDITS = {
    "reject": lambda workspace: workspace.edit_tags("a.jpg", reject=["Ada"]),
    "delete": lambda workspace: delete_tags(workspace.library, ["Ada"]),
    "no-export": lambda workspace: change_tag(workspace.library, "Ada", exported=False),
    "rename": lambda workspace: rename_tag(workspace.library, "Ada", "Adele"),
}


def read_regions(path):
    """Return (name, x) of each MWG region, then (name, rectangle) of each Microsoft region."""
    [tags] = json.loads(run_exiftool(path, "-j", "-struct", "-RegionInfo", "-RegionInfoMP"))
    return [(item.get("Name"), item["Area"]["X"]) for item in tags["RegionInfo"]["RegionList"]] + [
        (item.get("PersonDisplayName"), item["Rectangle"])
        for item in tags["RegionInfoMP"]["Regions"]
    ]


@pytest.mark.parametrize(
    ("edit", "location"),
    [
        *((edit, "sidecar") for edit in EDITS),
        ("reject", "photo"),
        ("rename", "photo"),
        ("reject", "new sidecar"),
    ],
)
def test_region_name_follows_an_edit_and_its_undo(workspace, edit, location):
    photo, sidecar = workspace / "a.jpg", workspace / "a.jpg.xmp"
    save_image(photo, 1, xmp=make_xmp() if location == "sidecar" else PACKET)
    if location == "sidecar":
        sidecar.write_bytes(PACKET)
    embed = location == "photo"

    def check_write(name):
        assert get_unwritten_photo_ids(workspace.library)
        assert workspace.write_xmp(embed=embed).changed
        expected = [(name, 0.3), ("Bo", 0.7), (name, "0.2, 0.2, 0.2, 0.2")]
        assert read_regions(photo if embed else sidecar) == expected
        assert not workspace.write_xmp(embed=embed).changed

    assert workspace.get_tags() == ["People|Ada", "People|Bo"]
    EDITS[edit](workspace)
    check_write("Adele" if edit == "rename" else None)
    (photo if embed else sidecar).touch()
    workspace.scan_paths()
    undo_edit(workspace.library)
    check_write("Ada")
    assert workspace.get_tags() == ["People|Ada", "People|Bo"]
