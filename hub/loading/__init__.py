"""Built datasets as `datasets` objects.

Importing this package makes `datasets` know our arrays. Beyond its public interface, we rely on:

| Member | Why |
|---|---|
| `register_feature`, which is experimental | Saved copies name our feature |
| `Dataset._getitem` | A row's cells, whatever the format |
| `Dataset._estimate_nbytes` | Files are sized by the values, not the references |
| `_push_parquet_shards_to_hub` of both classes | A dict's `push_to_hub` calls nothing public |
| `IterableDataset._resolve_features` | Joining mapped streams infers their features |
| `IterableDataset._formatting` | A stream does not tell its format |
| `IterableDataset._ex_iterable` | Whether a stream gives tables, and whether it decodes; fetching shards |
| `IterableDataset._info` and `._split` | `to_iterable_dataset` drops them |
| The attributes of `LazyDict` | An array that `map` only read stays a reference |
"""

from hub.loading.adoption import register

register()
