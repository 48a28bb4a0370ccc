package workload

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// scheduledMinute stands for the minutes since 1970 that end the name of a CronJob's Job.
const scheduledMinute = "30000000"

func ofJob(job *batchv1.Job) *Workload {
	spec := job.Spec
	if !ptr.Deref(spec.ManualSelector, false) {
		// A stored Job has these already; one that a CronJob would create does not.
		uid := string(cmp.Or(job.UID, standInUID))
		spec.Template.Labels = labels.Merge(labels.Set{
			"job-name": job.Name, batchv1.JobNameLabel: job.Name,
			"controller-uid": uid, batchv1.ControllerUidLabel: uid,
		}, spec.Template.Labels)
	}
	pod := newPod(&spec.Template, job.ObjectMeta, batchv1.SchemeGroupVersion.WithKind("Job"), nil)
	if ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion {
		pod.Name, pod.Spec.Hostname = generatedName(job.Name+"-0-", "Job"), job.Name+"-0"
		pod.Labels[batchv1.JobCompletionIndexAnnotation] = "0"
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, "0")
	}
	parallelism := ptr.Deref(spec.Parallelism, 1)
	replicas := int(min(parallelism, ptr.Deref(spec.Completions, parallelism)))
	if ptr.Deref(spec.Suspend, false) {
		replicas = 0
	}
	return &Workload{Pod: pod, Replicas: replicas, Controller: controllerUser("job-controller")}
}

// ofCronJob also serves batch/v1beta1, which has the same fields.
func ofCronJob(cronJob *batchv1.CronJob) *Workload {
	workload := ofJob(&batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: cronJob.Name + "-" + scheduledMinute, Namespace: cronJob.Namespace},
		Spec:       cronJob.Spec.JobTemplate.Spec,
	})
	workload.Replicas = min(workload.Replicas, 1)
	if ptr.Deref(cronJob.Spec.Suspend, false) {
		workload.Replicas = 0
	}
	return workload
}
