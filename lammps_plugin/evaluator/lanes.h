// The lane type, one centre atom to a lane, and loops that unroll at compile time.
// Part of kernel.cpp, which sets VECTOR_BYTES and the instruction set first.
#pragma once

#define INLINE inline __attribute__((always_inline))
#define INLINE_BODY __attribute__((always_inline))
#define FOR_UNROLLED _Pragma("GCC unroll 32") for

template <class Real>
struct Simd {
  static constexpr int LANES = VECTOR_BYTES / sizeof(Real);
  typedef Real Lanes __attribute__((vector_size(VECTOR_BYTES)));

  static INLINE Lanes splat(Real number) { return number - Lanes{}; }
  static INLINE Lanes root(Lanes x) {
    Lanes result;
    for (int lane = 0; lane < LANES; ++lane) result[lane] = std::sqrt(x[lane]);
    return result;
  }
  // row[element], lane by lane.
  static INLINE Lanes by_element(Lanes element, const Real *row, int count) {
    Lanes value = splat(row[0]);
    for (int z = 1; z < count; ++z) value = element < splat(z) ? value : splat(row[z]);
    return value;
  }
};

// Call body(width) with the width 2l + 1 as a compile-time constant.
template <int Width = 1, class Body>
INLINE void with_width(int width, Body &&body) {
  if (width == Width)
    body(std::integral_constant<int, Width>());
  else if constexpr (Width < 2 * MAX_L + 1)
    with_width<Width + 2>(width, body);
}

// Call body(k) for k = First..min(last, Last), with k as a compile-time constant.
template <int First, int Last, class Body>
INLINE void count_up(int last, Body &&body) {
  if constexpr (First <= Last) {
    if (First > 0 && First > last) return;
    body(std::integral_constant<int, First>());
    count_up<First + 1, Last>(last, body);
  }
}

// Zeroed memory that starts on a cache line.
template <class Item>
class Buffer {
 public:
  void resize(std::size_t items) { lines_.assign(items * sizeof(Item) / sizeof(Line) + 1, Line()); }
  Item *data() { return reinterpret_cast<Item *>(lines_.data()); }

 private:
  struct alignas(64) Line {
    char bytes[64];
  };
  std::vector<Line> lines_;
};
