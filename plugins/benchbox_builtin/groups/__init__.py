"""Groups of users and items, by public name."""

from collections.abc import Callable

from benchbox import Grouping
from benchbox_builtin.groups import attributes, listening

GROUPS: dict[str, Callable[..., Grouping]] = {
    "activity": listening.group_by_activity,
    "mainstreaminess": listening.group_by_mainstreaminess,
    "popularity": listening.group_by_popularity,
    "user-attribute": attributes.group_by_user_attribute,
    "item-attribute": attributes.group_by_item_attribute,
}
