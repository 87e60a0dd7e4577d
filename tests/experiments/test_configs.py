import importlib
import pkgutil

import pytest
from ml_collections import ConfigDict

import configs

NAMES = [module.name for module in pkgutil.iter_modules(configs.__path__)]
VARIANTS = {"small": {"side": 8, "recipe": {"steps": 2}}, "tiny": {"side": 4}, "typo": {"sde": 1}}


def chosen(names, **options):
    base = ConfigDict({"side": 100, "recipe": {"steps": 50, "batch": 16}})
    return configs.with_variants(base, names, VARIANTS, **options).to_dict()


def test_variants_apply_in_order_and_keep_what_they_do_not_name():
    assert chosen("") == {"side": 100, "recipe": {"steps": 50, "batch": 16}}
    assert chosen("small,tiny") == {"side": 4, "recipe": {"steps": 2, "batch": 16}}
    assert chosen("tiny,small")["side"] == 8
    assert chosen("long", inherited=["long"]) == chosen("")


def test_a_variant_cannot_add_a_key():
    with pytest.raises(KeyError, match="sde"):
        chosen("typo")


@pytest.mark.parametrize("name", NAMES)
def test_every_config_has_a_quick_variant_and_refuses_an_unknown_one(name):
    get_config = importlib.import_module(f"configs.{name}").get_config
    assert get_config("quick").to_dict() != get_config().to_dict()
    with pytest.raises(ValueError, match=r"there is no variant 'quik'; choose from .*quick"):
        get_config("quick,quik")
