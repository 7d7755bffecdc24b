; From `flang-22 -O2 -fPIC -S -emit-llvm` on:
;
; function length(x, y) bind(c)
;   real(8), value :: x, y
;   real(8) :: length
;   real(8), allocatable :: v(:)
;   allocate (v, source=[x, 2*x, y])
;   length = norm2(v)
; end function

source_filename = "FIRModule"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

$_QQclX6C656E6774682E66393000 = comdat any

@_QQclX6C656E6774682E66393000 = linkonce constant [11 x i8] c"length.f90\00", comdat

; Function Attrs: mustprogress nounwind willreturn allockind("free") memory(argmem: readwrite, inaccessiblemem: readwrite)
declare void @free(ptr allocptr noundef captures(none)) local_unnamed_addr #0

; Function Attrs: mustprogress nofree nounwind willreturn allockind("alloc,uninitialized") allocsize(0) memory(inaccessiblemem: readwrite)
declare noalias noundef ptr @malloc(i64 noundef) local_unnamed_addr #1

define double @length(double %0, double %1) local_unnamed_addr #2 {
  %3 = alloca { ptr, i64, i32, i8, i8, i8, i8, [1 x [3 x i64]] }, align 8
  %4 = alloca { ptr, i64, i32, i8, i8, i8, i8, [1 x [3 x i64]] }, align 8
  %5 = alloca { ptr, i64, i32, i8, i8, i8, i8, [1 x [3 x i64]] }, align 8
  store ptr null, ptr %5, align 8, !tbaa !3
  %.sroa.3.0..sroa_idx = getelementptr inbounds nuw i8, ptr %5, i64 8
  store i64 8, ptr %.sroa.3.0..sroa_idx, align 8, !tbaa !3
  %.sroa.4.0..sroa_idx = getelementptr inbounds nuw i8, ptr %5, i64 16
  store i32 20240719, ptr %.sroa.4.0..sroa_idx, align 8, !tbaa !3
  %.sroa.5.0..sroa_idx = getelementptr inbounds nuw i8, ptr %5, i64 20
  store <4 x i8> <i8 1, i8 28, i8 2, i8 0>, ptr %.sroa.5.0..sroa_idx, align 4, !tbaa !3
  %.sroa.9.0..sroa_idx = getelementptr inbounds nuw i8, ptr %5, i64 24
  store i64 1, ptr %.sroa.9.0..sroa_idx, align 8, !tbaa !3
  %.sroa.10.0..sroa_idx = getelementptr inbounds nuw i8, ptr %5, i64 32
  store i64 0, ptr %.sroa.10.0..sroa_idx, align 8, !tbaa !3
  %.sroa.11.0..sroa_idx = getelementptr inbounds nuw i8, ptr %5, i64 40
  store i64 8, ptr %.sroa.11.0..sroa_idx, align 8, !tbaa !3
  %6 = tail call dereferenceable_or_null(24) ptr @malloc(i64 24)
  store double %0, ptr %6, align 8, !tbaa !7
  %7 = fmul contract double %0, 2.000000e+00
  %8 = getelementptr i8, ptr %6, i64 8
  store double %7, ptr %8, align 8, !tbaa !7
  %9 = getelementptr i8, ptr %6, i64 16
  store double %1, ptr %9, align 8, !tbaa !7
  store ptr %6, ptr %4, align 8, !tbaa !3
  %.fca.1.gep = getelementptr inbounds nuw i8, ptr %4, i64 8
  store i64 8, ptr %.fca.1.gep, align 8, !tbaa !3
  %.fca.2.gep = getelementptr inbounds nuw i8, ptr %4, i64 16
  store i32 20240719, ptr %.fca.2.gep, align 8, !tbaa !3
  %.fca.3.gep = getelementptr inbounds nuw i8, ptr %4, i64 20
  store <4 x i8> <i8 1, i8 28, i8 0, i8 0>, ptr %.fca.3.gep, align 4, !tbaa !3
  %.fca.7.0.0.gep = getelementptr inbounds nuw i8, ptr %4, i64 24
  store i64 1, ptr %.fca.7.0.0.gep, align 8, !tbaa !3
  %.fca.7.0.1.gep = getelementptr inbounds nuw i8, ptr %4, i64 32
  store i64 3, ptr %.fca.7.0.1.gep, align 8, !tbaa !3
  %.fca.7.0.2.gep = getelementptr inbounds nuw i8, ptr %4, i64 40
  store i64 8, ptr %.fca.7.0.2.gep, align 8, !tbaa !3
  call void @_FortranAAllocatableSetBounds(ptr nonnull %5, i32 0, i64 1, i64 3)
  %10 = call i32 @_FortranAAllocatableAllocateSource(ptr nonnull %5, ptr nonnull %4, i1 false, ptr null, ptr nonnull @_QQclX6C656E6774682E66393000, i32 5)
  call void @free(ptr %6)
  call void @llvm.memcpy.p0.p0.i32(ptr noundef nonnull align 8 dereferenceable(48) %3, ptr noundef nonnull align 8 dereferenceable(48) %5, i32 48, i1 false), !tbaa !3
  %11 = call contract double @_FortranANorm2_8(ptr nonnull %3, ptr nonnull @_QQclX6C656E6774682E66393000, i32 6, i32 0)
  %.sroa.023.0.copyload = load ptr, ptr %5, align 8, !tbaa !3
  %.not = icmp eq ptr %.sroa.023.0.copyload, null
  br i1 %.not, label %13, label %12

12:                                               ; preds = %2
  call void @free(ptr nonnull %.sroa.023.0.copyload)
  br label %13

13:                                               ; preds = %12, %2
  ret double %11
}

declare void @_FortranAAllocatableSetBounds(ptr, i32, i64, i64) local_unnamed_addr

declare i32 @_FortranAAllocatableAllocateSource(ptr, ptr, i1 zeroext, ptr, ptr, i32) local_unnamed_addr

declare double @_FortranANorm2_8(ptr, ptr, i32, i32) local_unnamed_addr

; Function Attrs: mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i32(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i32, i1 immarg) #3

attributes #0 = { mustprogress nounwind willreturn allockind("free") memory(argmem: readwrite, inaccessiblemem: readwrite) "alloc-family"="malloc" }
attributes #1 = { mustprogress nofree nounwind willreturn allockind("alloc,uninitialized") allocsize(0) memory(inaccessiblemem: readwrite) "alloc-family"="malloc" }
attributes #2 = { "target-cpu"="x86-64" }
attributes #3 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }

!llvm.ident = !{!0}
!llvm.module.flags = !{!1, !2}

!0 = !{!"Debian flang version 22.1.8"}
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !{i32 8, !"PIC Level", i32 2}
!3 = !{!4, !4, i64 0}
!4 = !{!"descriptor member", !5, i64 0}
!5 = !{!"any access", !6, i64 0}
!6 = !{!"Flang function root length"}
!7 = !{!8, !8, i64 0}
!8 = !{!"allocated data/", !9, i64 0}
!9 = !{!"allocated data", !10, i64 0}
!10 = !{!"any data access", !5, i64 0}
