// Quaternions are normalised, multiplied, interpolated, and converted to and from matrices.
#include <Eigen/Geometry>

extern "C" void kernel(const double *x, double *y) {
  const Eigen::Vector3d axis = Eigen::Vector3d(x[4], -x[5], x[6]).normalized();
  const Eigen::Quaterniond attitude = Eigen::Quaterniond(x[0], x[1], x[2], x[3]).normalized();
  const Eigen::Quaterniond turn(Eigen::AngleAxisd(x[7], axis));
  const Eigen::Quaterniond turned = turn * attitude;

  const Eigen::Vector3d point = turned * Eigen::Vector3d(x[2], 0.5, -x[0]);
  y[0] = point.cross(axis).z();
  y[1] = (attitude.slerp(0.4 * x[1], turned).conjugate() * point).x();

  const Eigen::Matrix3d rotation = turned.toRotationMatrix();
  const Eigen::Quaterniond recovered(rotation); // branches on the trace and the largest diagonal
  y[2] = recovered.w() + recovered.y() * rotation(0, 2);
  y[3] = recovered.angularDistance(turn);
}
