/* From what each cell loses to the scan's tables. Four columns are summed in 8 bits, and then
 * scaled by their group's factor. Every cost is rounded down, so a sum is still a lower bound on
 * the loss. */

#include <string.h>

#include "native.h"

/* `losses` has CELLS entries for each column, and the columns' largest sum to at most 1.
 * `groups` needs room for (count + 1) / 2. */
Row make_groups(Quantised quantised, const Row *columns, const double *losses, Row count,
                Group *groups) {
    Row made = 0;
    for (Row next = 0; next < count; made++) {
        Group *group = memset(groups + made, 0, sizeof *group);
        const double *slots[4] = {NULL};
        double most = 0;
        for (int half = 0; half < 2; half++) {
            Row pair = columns[next < count ? next : count - 1] / 2;
            group->codes[half] = quantised.codes + pair * quantised.width;
            for (; next < count && columns[next] / 2 == pair; next++) {
                const double *own = slots[2 * half + columns[next] % 2] = losses + next * CELLS;
                double largest = 0;
                for (int cell = 0; cell < CELLS; cell++)
                    largest = own[cell] > largest ? own[cell] : largest;
                most += largest;
            }
        }
        group->factor = (uint8_t)(most * UNITS / UINT8_MAX + 1);
        const double scale = (double)UNITS / group->factor;
        for (int slot = 0; slot < 4; slot++)
            for (int cell = 0; slots[slot] && cell < CELLS; cell++)
                group->costs[slot][cell] = (uint8_t)(int)(slots[slot][cell] * scale);
    }
    return made;
}
