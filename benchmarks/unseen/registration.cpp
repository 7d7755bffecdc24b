// The mismatch of two images, one of them moved by a field of displacements and sampled by B-splines.

#include <algorithm>
#include <array>
#include <cmath>

#include "../harness.h"

class Image {
  public:
    Image(int side, const double *pixels) : side_(side), pixels_(pixels) {}

    double at(int row, int column) const {
        return pixels_[std::clamp(row, 0, side_ - 1) * side_ + std::clamp(column, 0, side_ - 1)];
    }

    double sample(double y, double x) const {
        int row = static_cast<int>(std::floor(y)), column = static_cast<int>(std::floor(x));
        std::array<double, 4> down = weights(y - row), across = weights(x - column);
        double value = 0;
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < 4; j++) value += down[i] * across[j] * at(row - 1 + i, column - 1 + j);
        return value;
    }

  private:
    static std::array<double, 4> weights(double u) {
        double w = 1 - u;
        return {w * w * w / 6, 2.0 / 3 - u * u * (1 - u / 2), 2.0 / 3 - w * w * (1 - w / 2), u * u * u / 6};
    }

    int side_;
    const double *pixels_;
};

static double mismatch(int side, const double *shift, const double *moving, const double *fixed) {
    Image image(side, moving);
    double total = 0;
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++) {
            const double *here = shift + 2 * (row * side + column);
            double gap = image.sample(row + here[0], column + here[1]) - fixed[row * side + column];
            total += gap * gap;
            for (int k = 0; k < 2; k++) {
                if (column > 0) total += 0.01 * std::pow(here[k] - here[k - 2], 2);
                if (row > 0) total += 0.01 * std::pow(here[k] - here[k - 2 * side], 2);
            }
        }
    return total;
}

static int side;
static Active shift;
static double *moving, *fixed;

static void set_up(void) {
    side = opaque(256);
    shift = active("shift", 2 * side * side, -2, 2);
    moving = random_array(side * side, 0, 1);
    fixed = random_array(side * side, 0, 1);
}

static double function(void) { return mismatch(side, shift.value, moving, fixed); }

static void gradient(void) {
    DIFFERENTIATE((void *)mismatch,
                  enzyme_const, side,
                  enzyme_dup, shift.value, shift.shadow,
                  enzyme_const, moving, enzyme_const, fixed);
}
