#pragma once

#include <ankerl/unordered_dense.h>

// For tables with an entry per op or value, which outgrow the cache: these keep their entries side by side. References
// to entries outlive an insertion, but not an erasure.
namespace graphmill {

template <class Key, class Item>
using HashMap = ankerl::unordered_dense::segmented_map<Key, Item>;

template <class Key>
using HashSet = ankerl::unordered_dense::set<Key>;

}  // namespace graphmill
