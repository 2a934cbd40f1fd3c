/* The speed baseline for the whole family of GAs, as a careful C programmer would write it.
 *
 * Genomes are bit-packed and scored a word at a time. Only strings that changed are scored, and
 * on additive landscapes a mutation rescores one word. Mutations are found by geometric gaps.
 * Selection has no unpredictable branch: stochastic acceptance (or an alias table where that would
 * accept few), tournaments, ranking as a contest of two, and a counting partition for truncation
 * and the elite. Each landscape, and genomes of one word, get code of their own.
 *
 *   cc -O3 -march=native -fopenmp-simd -fno-strict-aliasing -o family family.c -lm
 *   ./family landscape selection strength elite operator crossover N K q q_back M s
 *            generations replicates
 *
 * The first, second and fifth are numbers, in the order of the enums below. Strength is the
 * pressure, or the number of parents under truncation. Fitness is (1 + s)^n, or n if s is 0.
 * K is at most 64. Prints the final mean fitness and its standard error, then CPU nanoseconds
 * per individual-generation.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef _WIN32 /* its C library has no aligned_alloc */
#include <malloc.h>
#define aligned_alloc(alignment, size) _aligned_malloc(size, alignment)
#endif

#define INLINE static inline __attribute__((always_inline))
typedef uint64_t u64;
typedef uint32_t u32;

enum { ROYAL_ROAD, STAIRCASE, HIERARCHICAL, TRAP, USER };
enum { PROPORTIONAL, TOURNAMENT, TRUNCATION, RANK, SIGMA };
enum { ONE_POINT, TWO_POINT, UNIFORM };

typedef struct {
    int landscape, selection, elite, operator, N, K, M, per_word, words, levels, top;
    double strength, crossover, q, q_back, s;
    int64_t generations, replicates;
    u64 low_bits, high_bits, group_ends[7], byte_bits[256];
} Setting;

INLINE u64 next(u64 *state) {
    *state += 0xa0761d6478bd642fu;
    __uint128_t product = (__uint128_t)*state * (*state ^ 0xe7037ed1a0b428dbu);
    return (u64)product ^ (u64)(product >> 64);
}

INLINE u32 below(u32 random, u32 n) { return ((u64)random * n) >> 32; }

INLINE int64_t gap(u64 *state, double scale) { return log((int64_t)((next(state) >> 11) + 1) * 0x1p-53) * scale; }

/* The user's function, the same that epochal is given. */
INLINE int equal_neighbours(const int8_t *restrict bits, int N, int K) {
    int score = 0;
    for (int i = 1; i < N * K; i++) score += bits[i] == bits[i - 1];
    return score;
}

INLINE u64 aligned(const Setting *s, u64 word) {
    return ((word & s->low_bits) + (s->high_bits >> (s->K - 1))) & word & s->high_bits;
}

/* What one word adds on an additive landscape, up to a constant. */
INLINE int word_score(const Setting *s, int landscape, u64 word) {
    int blocks = __builtin_popcountll(aligned(s, word));
    return landscape == TRAP ? blocks * (s->K + 1) - __builtin_popcountll(word) : blocks;
}

INLINE int score_of(const Setting *s, int landscape, const u64 *genome, int words, u64 *restrict bytes) {
    int score = landscape == TRAP ? s->N * (s->K - 1) : 0, w = 0;
    u64 whole = s->low_bits | s->high_bits, full = 0;
    switch (landscape) {
    case STAIRCASE:
        while (w + 1 < words && genome[w] == whole) w++;
        return w * s->per_word + __builtin_popcountll(genome[w] & ~(genome[w] + 1) & s->high_bits);
    case HIERARCHICAL: /* of at most 64 words */
        for (; w < words; w++) {
            u64 marks = aligned(s, genome[w]);
            score += __builtin_popcountll(marks), full |= (u64)(genome[w] == whole) << w;
            for (int level = 1; level <= s->levels; level++) {
                marks &= marks << (s->K << (level - 1)) & s->group_ends[level];
                score += __builtin_popcountll(marks) << level;
            }
        }
        for (int group = 1; group < words; group *= 2) {
            static const u64 starts[] = {0x5555555555555555, 0x1111111111111111, 0x0101010101010101,
                                         0x0001000100010001, 0x0000000100000001, 1};
            full &= full >> group & starts[__builtin_ctz(group)];
            score += __builtin_popcountll(full) * 2 * group * s->per_word;
        }
        return score;
    case USER:
        for (int i = 0; i < (s->N * s->K + 7) / 8; i++) bytes[i] = s->byte_bits[((const uint8_t *)genome)[i]];
        return equal_neighbours((const int8_t *)bytes, s->N, s->K);
    default:
        for (; w < words; w++) score += word_score(s, landscape, genome[w]);
        return score;
    }
}

/* Write the first `wanted` of `from` in order of score to `to`, children first; return how many
 * are children. Of equals, the first `children` of `from` go before the rest, and else at random. */
static int take_first(u64 *seed, const int *restrict score, int best, const u32 *from, int size, int children,
                      u32 *restrict to, int wanted, u32 *restrict tied, int *restrict counts) {
    u64 state = *seed;
    int worst = best, last = best, above = 0, written = 0, young = 0;
    for (int i = 0; i < size; i++) {
        int own = score[from[i]];
        counts[4 * own + (i & 3)]++, worst = own < worst ? own : worst;
    }
    for (;; last--) {
        int count = counts[4 * last] + counts[4 * last + 1] + counts[4 * last + 2] + counts[4 * last + 3];
        if (above + count >= wanted) break;
        above += count;
    }
    memset(counts + 4 * worst, 0, 4 * (best - worst + 1) * sizeof(int));
    for (int group = 0, missing = wanted - above; group < 2; group++) {
        int ties = 0;
        for (int i = group ? children : 0; i < (group ? size : children); i++) {
            u32 m = from[i];
            to[written] = tied[ties] = m;
            written += score[m] > last, ties += score[m] == last;
        }
        for (; ties && missing; missing--) {
            u32 place = missing < ties ? below(next(&state), ties) : ties - 1;
            to[written++] = tied[place], tied[place] = tied[--ties];
        }
        if (!group) young = written;
    }
    *seed = state;
    return young;
}

/* Draw parents in proportion to weights, whose sum is `total` and whose largest is `top`. */
static void draw_weighted(u64 *seed, double *restrict weight, int M, double total, double top,
                          u32 *restrict parents, int picks, u32 *restrict limit, u32 *restrict work) {
    u64 state = *seed;
    if (top * M < 5 * total) {
        double scale = 0x7fffffff / top;
        for (int m = 0; m < M; m++) limit[m] = (int)(weight[m] * scale);
        for (int kept = 0; kept < picks;) {
            u64 random = next(&state);
            u32 m = below(random, M);
            parents[kept] = m, kept += random >> 33 < limit[m];
        }
    } else {
        u32 *alias = work + M;
        int light = 0, heavy = M;
        double scale = M / total;
        for (int m = 0; m < M; m++) {
            int is_light = (weight[m] *= scale) < 1;
            work[is_light ? light : heavy - 1] = alias[m] = m, light += is_light, heavy -= !is_light;
        }
        for (int i = 0; i < heavy && heavy < M; i++) {
            u32 giver = alias[work[i]] = work[heavy];
            heavy += (weight[giver] -= 1 - weight[work[i]]) < 1;
        }
        for (int i = 0; i < picks; i++) {
            u64 random = next(&state);
            u32 m = below(random, M), keeps = (int)(random >> 33) * 0x1p-31 < weight[m];
            parents[i] = alias[m] ^ ((alias[m] ^ m) & -keeps);
        }
    }
    *seed = state;
}

INLINE u32 fitter(const int *score, u32 first, u32 second) {
    return first ^ ((first ^ second) & -(u32)(score[second] > score[first]));
}

INLINE void measure(const Setting *restrict s, const int landscape, const int words) {
    const int M = s->M, L = s->N * s->K, children = M - s->elite, pairs = s->crossover && L > 1 ? children / 2 : 0;
    const int breeders = s->selection == TRUNCATION ? s->strength : 0, draws = s->strength;
    const int more = breeders > s->elite ? breeders : s->elite, fewer = breeders + s->elite - more;
    const int word_bits = landscape == USER ? 64 : s->per_word * s->K, additive = landscape == ROYAL_ROAD || landscape == TRAP;
    const double rate = fmax(s->q, s->q_back), scale = 1 / log1p(-rate);
    const u64 cross_limit = s->crossover * 0x1p32, contest_limit = fmax(s->strength - 1, 0) * 0x1p32;
    const u64 flip_limit[2] = {s->q_back / rate * 0x1p32, s->q / rate * 0x1p32}, sites = (u64)children * L;
    const u64 reciprocal = ~0ull / L + 1;
    u64 state = 0x9e3779b97f4a7c15u, *bytes = aligned_alloc(64, 64 * words), *used = calloc(words, 8);
    u64 *now = aligned_alloc(64, 8L * (M + 8 & -8) * words), *then = aligned_alloc(64, 8L * (M + 8 & -8) * words);
    int *score = malloc(4L * M), *score_then = malloc(4L * M), *counts = calloc(s->top + 1, 16), *best = malloc(4 * s->generations);
    u32 *position = malloc(4L * L), *everyone = malloc(4L * M), *parents = malloc(4L * M + 4), *limit = malloc(4L * M);
    u32 *longer = malloc(4L * M + 4), *shorter = malloc(4L * M + 4), *work = malloc(8L * M + 4), *changed = malloc(4L * M + 8);
    double *fitness = malloc(8L * (s->top + 1)), *weight = malloc(8L * M), *mean = malloc(8 * s->generations), sum = 0, squares = 0;
    for (int i = 0; i < L; i++) position[i] = i / word_bits * 64 + i % word_bits, used[i / word_bits] |= 1ull << i % word_bits;
    for (int n = 0; n <= s->top; n++) fitness[n] = s->s ? pow(1 + s->s, n) : n;
    for (int m = 0; m < M; m++) everyone[m] = m;
    const int weighs = s->selection == PROPORTIONAL || s->selection == SIGMA;

    clock_t start = clock();
    for (int64_t r = 0; r < s->replicates; r++) {
        for (int64_t m = 0; m < M; m++) {
            for (int w = 0; w < words; w++) now[m * words + w] = next(&state) & used[w];
            score[m] = score_of(s, landscape, now + m * words, words, bytes);
        }
        u64 site = gap(&state, scale);
        for (int64_t t = 0;; t++) {
            int top = 0;
            int64_t scores = 0;
            for (int m = 0; m < M; m++) scores += score[m], top = score[m] > top ? score[m] : top;
            double total = scores;
            if (s->s) {
                total = 0;
#pragma omp simd reduction(+ : total)
                for (int m = 0; m < M; m++) total += weight[m] = fitness[score[m]];
            } else if (weighs)
                for (int m = 0; m < M; m++) weight[m] = score[m];
            mean[t] = total / M, best[t] = top;
            if (t == s->generations - 1) break;

            if (more) {
                int young = take_first(&state, score, top, everyone, M, children, longer, more, work, counts);
                if (fewer && fewer < more) take_first(&state, score, top, longer, more, young, shorter, fewer, work, counts);
            }
            const u32 *survivors = s->elite == more ? longer : shorter, *breeding = breeders == more ? longer : shorter;
            double heaviest = fitness[top];
            if (s->selection == SIGMA) {
                double spread = 0, centre = mean[t], cap = s->strength;
#pragma omp simd reduction(+ : spread)
                for (int m = 0; m < M; m++) spread += (weight[m] - centre) * (weight[m] - centre);
                double slope = spread > 1e-24 * M * centre * centre ? 0.5 / sqrt(spread / M) : 0;
                total = 0, heaviest = fmin(1 + (heaviest - centre) * slope, cap);
#pragma omp simd reduction(+ : total)
                for (int m = 0; m < M; m++) {
                    double own = 1 + (weight[m] - centre) * slope;
                    own = own < 0 ? 0 : own, total += weight[m] = own > cap ? cap : own;
                }
            }
            if (weighs && total)
                draw_weighted(&state, weight, M, total, heaviest, parents, children, limit, work);
            else if (s->selection == TOURNAMENT && draws > 1)
                for (int i = 0; i < children; i++) {
                    u64 random = next(&state);
                    u32 winner = fitter(score, below(random, M), below(random >> 32, M));
                    for (int drawn = 2; drawn < draws; drawn += 2) {
                        winner = fitter(score, winner, below(random = next(&state), M));
                        if (drawn + 1 < draws) winner = fitter(score, winner, below(random >> 32, M));
                    }
                    parents[i] = winner;
                }
            else if (s->selection == RANK && M > 1)
                for (int i = 0; i < children; i++) {
                    u64 random = next(&state);
                    u32 first = below(random, M), second = below(random >> 32, M - 1);
                    second += second >= first;
                    if (s->strength < 2) second ^= (second ^ first) & -(u32)(next(&state) >> 32 >= contest_limit);
                    parents[i] = fitter(score, first, second);
                }
            else
                for (int i = 0; i < children; i += 2) {
                    u64 random = next(&state);
                    parents[i] = breeders ? breeding[below(random, breeders)] : below(random, M);
                    parents[i + 1] = breeders ? breeding[below(random >> 32, breeders)] : below(random >> 32, M);
                }
            memcpy(parents + children, survivors, 4L * s->elite);

            /* A score of -1 marks a string that has changed, and is listed to be scored. */
            int stale = 0;
            for (int64_t m = 0; m < 2 * pairs; m += 2) {
                const u64 *restrict a = now + (int64_t)parents[m] * words, *restrict b = now + (int64_t)parents[m + 1] * words;
                u64 *restrict x = then + m * words, *restrict y = x + words, random = next(&state), differs = 0;
                u64 crossed = -(u64)(random >> 32 < cross_limit);
                u32 from = 0, to = 1 + below(random, L - 1);
                if (s->operator == TWO_POINT) from = below(next(&state), L), to += from, to -= to >= L ? L : 0;
                if (words > 1) from = position[from], to = position[to];
                if (s->operator == UNIFORM)
                    for (int w = 0; w < words; w++) {
                        u64 swapped = (a[w] ^ b[w]) & next(&state) & crossed;
                        x[w] = a[w] ^ swapped, y[w] = b[w] ^ swapped, differs |= swapped;
                    }
                else
                    for (int64_t w = 0; w < words; w++) {
                        u64 tail = words == 1 || w == from >> 6 ? ~0ull << (from & 63) : -(u64)(w > from >> 6);
                        u64 other = words == 1 || w == to >> 6 ? ~0ull << (to & 63) : -(u64)(w > to >> 6);
                        u64 swapped = (a[w] ^ b[w]) & (tail ^ other) & crossed;
                        x[w] = a[w] ^ swapped, y[w] = b[w] ^ swapped, differs |= swapped;
                    }
                if (words == 1 && (additive || landscape == STAIRCASE)) { /* quicker than to ask */
                    score_then[m] = score_of(s, landscape, x, 1, bytes), score_then[m + 1] = score_of(s, landscape, y, 1, bytes);
                    continue;
                }
                score_then[m] = score[parents[m]] | -!!differs, score_then[m + 1] = score[parents[m + 1]] | -!!differs;
                changed[stale] = m, changed[stale + 1] = m + 1, stale += 2 * !!differs;
            }
            for (int64_t m = 2 * pairs; m < M; m++) {
                const u64 *restrict parent = now + (int64_t)parents[m] * words;
                u64 *restrict child = then + m * words;
                for (int w = 0; w < words; w++) child[w] = parent[w];
                score_then[m] = score[parents[m]];
            }
            for (; site < sites; site += 1 + gap(&state, scale)) {
                u32 m = L > 1 ? (__uint128_t)site * reciprocal >> 64 : site, at = site - (u64)m * L;
                if (words > 1) at = position[at];
                u64 *word = then + (int64_t)m * words + (words > 1 ? at >> 6 : 0), before = *word, flips = 1;
                if (s->q != s->q_back) flips = next(&state) >> 32 < flip_limit[before >> (at & 63) & 1];
                *word ^= flips << (at & 63);
                if (additive) {
                    int gained = word_score(s, landscape, *word) - word_score(s, landscape, before);
                    score_then[m] += score_then[m] < 0 ? 0 : gained;
                } else
                    changed[stale] = m, stale += flips & (score_then[m] >= 0), score_then[m] |= -(int)flips;
            }
            site -= sites;
            for (int i = 0; i < stale; i++)
                score_then[changed[i]] = score_of(s, landscape, then + (int64_t)changed[i] * words, words, bytes);
            u64 *genomes = now; now = then, then = genomes;
            int *scored = score; score = score_then, score_then = scored;
        }
        double last = mean[s->generations - 1] + 0.0 * best[s->generations - 1];
        sum += last, squares += last * last;
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC, runs = s->replicates;
    printf("%.9g %.9g\n", sum / runs, sqrt(fmax(squares / runs - sum * sum / runs / runs, 0) / runs));
    printf("%.4f\n", 1e9 * seconds / s->generations / runs / M);
}

#define MEASURE(landscape) \
    static __attribute__((noinline)) void one_word_##landscape(const Setting *s) { measure(s, landscape, 1); } \
    static __attribute__((noinline)) void words_##landscape(const Setting *s) { measure(s, landscape, s->words); }
MEASURE(ROYAL_ROAD) MEASURE(STAIRCASE) MEASURE(HIERARCHICAL) MEASURE(TRAP) MEASURE(USER)

int main(int argc, char **argv) {
    if (argc != 15) return fprintf(stderr, "The head of family.c lists the 14 arguments.\n"), 2;
    static Setting s;
    s.landscape = atoi(argv[1]), s.selection = atoi(argv[2]), s.strength = atof(argv[3]), s.elite = atoi(argv[4]);
    s.operator = atoi(argv[5]), s.crossover = atof(argv[6]), s.N = atoi(argv[7]), s.K = atoi(argv[8]);
    s.q = atof(argv[9]), s.q_back = atof(argv[10]), s.M = atoi(argv[11]), s.s = atof(argv[12]);
    s.generations = atoll(argv[13]) + 1, s.replicates = atoll(argv[14]);
    s.per_word = 64 / s.K;
    if (s.landscape == HIERARCHICAL) s.per_word = 1 << (31 - __builtin_clz(s.per_word));
    s.words = s.landscape == USER ? (s.N * s.K + 63) / 64 : (s.N + s.per_word - 1) / s.per_word;
    s.levels = 31 - __builtin_clz(s.N < s.per_word ? s.N : s.per_word);
    s.top = s.landscape == HIERARCHICAL ? s.N * (32 - __builtin_clz(s.N)) : s.landscape >= TRAP ? s.N * s.K : s.N;
    for (int b = 0; b < s.per_word; b++) {
        s.high_bits |= 1ull << (b * s.K + s.K - 1);
        s.low_bits |= ((1ull << (s.K - 1)) - 1) << (b * s.K);
        for (int level = 1; level <= s.levels; level++)
            if ((b + 1) % (1 << level) == 0) s.group_ends[level] |= 1ull << (b * s.K + s.K - 1);
    }
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0; bit < 8; bit++) s.byte_bits[byte] |= (u64)(byte >> bit & 1) << 8 * bit;
    void (*code[][2])(const Setting *) = {
        {words_ROYAL_ROAD, one_word_ROYAL_ROAD}, {words_STAIRCASE, one_word_STAIRCASE},
        {words_HIERARCHICAL, one_word_HIERARCHICAL}, {words_TRAP, one_word_TRAP}, {words_USER, one_word_USER}};
    code[s.landscape][s.words == 1](&s);
}
