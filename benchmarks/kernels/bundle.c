// Bundle adjustment: the sum of squared reprojection errors of points seen by pinhole cameras.

#include "../harness.h"

// Where each parameter stands among a camera's numbers.
enum { ROTATION = 0, CENTRE = 3, FOCAL = 6, PRINCIPAL = 7, DISTORTION = 9, CAMERA_SIZE = 11 };

static double dot(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static void cross(const double *a, const double *b, double *out) {
    out[0] = a[1] * b[2] - a[2] * b[1];
    out[1] = a[2] * b[0] - a[0] * b[2];
    out[2] = a[0] * b[1] - a[1] * b[0];
}

// Rodrigues' formula. The length of `rotation` is the angle, and its direction the axis.
static void rotate(const double *rotation, const double *x, double *out) {
    double angle = sqrt(dot(rotation, rotation));
    double normal[3];
    if (angle < 1e-8) {
        cross(rotation, x, normal);
        for (int i = 0; i < 3; i++) out[i] = x[i] + normal[i];
        return;
    }
    double axis[3];
    for (int i = 0; i < 3; i++) axis[i] = rotation[i] / angle;
    cross(axis, x, normal);
    double c = cos(angle), s = sin(angle), along = dot(axis, x) * (1 - c);
    for (int i = 0; i < 3; i++) out[i] = c * x[i] + s * normal[i] + along * axis[i];
}

static void project(const double *camera, const double *point, double *pixel) {
    double relative[3], seen[3];
    for (int i = 0; i < 3; i++) relative[i] = point[i] - camera[CENTRE + i];
    rotate(camera + ROTATION, relative, seen);
    double u = seen[0] / seen[2], v = seen[1] / seen[2];
    double r2 = u * u + v * v;
    double scale = camera[FOCAL] * (1 + r2 * (camera[DISTORTION] + r2 * camera[DISTORTION + 1]));
    pixel[0] = scale * u + camera[PRINCIPAL];
    pixel[1] = scale * v + camera[PRINCIPAL + 1];
}

static double reprojection_error(int observations, const double *cameras, const double *points,
                                 const int *camera_of, const int *point_of, const double *pixels) {
    double total = 0;
    for (int o = 0; o < observations; o++) {
        double pixel[2];
        project(cameras + CAMERA_SIZE * camera_of[o], points + 3 * point_of[o], pixel);
        double dx = pixel[0] - pixels[2 * o], dy = pixel[1] - pixels[2 * o + 1];
        total += dx * dx + dy * dy;
    }
    return total;
}

static int observations;
static Active cameras, points;
static int *camera_of, *point_of;
static double *pixels;

static void set_up(void) {
    int camera_count = 100, point_count = 20000;
    observations = opaque(100000);
    cameras = active("cameras", CAMERA_SIZE * camera_count, -0.3, 0.3);
    points = active("points", 3 * point_count, -1, 1);
    for (int c = 0; c < camera_count; c++) {
        cameras.value[CAMERA_SIZE * c + CENTRE + 2] -= 5;  // every point is well in front
        cameras.value[CAMERA_SIZE * c + FOCAL] += 2;
    }
    camera_of = allocate(observations, sizeof(int));
    point_of = allocate(observations, sizeof(int));
    for (int o = 0; o < observations; o++) {
        camera_of[o] = (int)uniform(0, camera_count);
        point_of[o] = o / (observations / point_count);
    }
    pixels = random_array(2 * observations, -1, 1);
}

static double function(void) {
    return reprojection_error(observations, cameras.value, points.value, camera_of, point_of,
                              pixels);
}

static void gradient(void) {
    DIFFERENTIATE((void *)reprojection_error,
                  enzyme_const, observations,
                  enzyme_dup, cameras.value, cameras.shadow,
                  enzyme_dup, points.value, points.shadow,
                  enzyme_const, camera_of, enzyme_const, point_of, enzyme_const, pixels);
}
