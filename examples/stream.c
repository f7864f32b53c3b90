// Print each number on standard input with its bits, given the numbers before it.
// First: minimaxsym export normal --output q.c
#include <stdio.h>

#include "q.c"

int main(void) {
    q_state state;
    double y;
    q_init(&state);
    while (scanf("%lf", &y) == 1) {
        printf("%g %.3f\n", y, q_code_length(&state, y));
        if (q_accepts(y)) q_update(&state, y);
    }
    return 0;
}
