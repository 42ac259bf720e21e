// print_schedule WORKERS M N K [M N K]...
//
// Prints a line for each tile. row.h holds the schedule's templates and the table's Row.

#include <cstdio>
#include <cstdlib>

#define __host__
#define __device__
#define __forceinline__ inline

struct Extent {
  int m, n, k;
};

#include "row.h"

int main(int count, char** words) {
  using K = Tiling<Row>;
  Schedule<K> schedule{};
  for (int i = 2; i < count; i += 3)
    schedule.extents[schedule.groups++] = {atoi(words[i]), atoi(words[i + 1]), atoi(words[i + 2])};
  schedule.balance(atoi(words[1]));

  for (int worker = 0; worker < schedule.workers; ++worker) {
    for (int slice = 0; slice < K::split_k; ++slice) {
      schedule.for_each_tile(worker, slice, [&](const Tile& tile) {
        printf("%d %d %d %d %d %d %d %d %d\n", worker, slice, tile.group, tile.token, tile.tokens,
               round_up(tile.tokens, K::kTokenPadding), tile.weight, tile.step, tile.steps);
      });
    }
  }
}
