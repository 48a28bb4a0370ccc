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
		pod.GenerateName, pod.Spec.Hostname = job.Name+"-0-", job.Name+"-0"
		pod.Name = generatedName(pod.GenerateName, "Job")
		pod.Labels[batchv1.JobCompletionIndexAnnotation] = "0"
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, "0")
	}
	parallelism := ptr.Deref(spec.Parallelism, 1)
	workload := &Workload{
		Pod: pod, Controller: controllerUser("job-controller"), Paused: ptr.Deref(spec.Suspend, false),
		Completions: int(ptr.Deref(spec.Completions, 1)), FixedCompletions: spec.Completions != nil,
		TTL: spec.TTLSecondsAfterFinished,
		Census: Census{
			Reported: true, Running: int(job.Status.Active), Ended: int(job.Status.Succeeded + job.Status.Failed),
			Stuck: job.Status.StartTime != nil && job.Status.Active+job.Status.Succeeded+job.Status.Failed == 0,
		},
	}
	if !workload.Paused {
		workload.Replicas = int(min(parallelism, ptr.Deref(spec.Completions, parallelism)))
	}
	return workload
}

// ofCronJob also serves batch/v1beta1, which has the same fields.
func ofCronJob(cronJob *batchv1.CronJob) *Workload {
	template := cronJob.Spec.JobTemplate
	job := &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: childMeta(cronJob.ObjectMeta, batchv1.SchemeGroupVersion.WithKind("CronJob"), scheduledMinute),
		Spec:       template.Spec,
	}
	job.Labels, job.Annotations = template.Labels, template.Annotations
	workload := ofJob(job.DeepCopy())
	workload.Between, workload.Transient = &Between{Job: job, Controller: controllerUser("cronjob-controller")}, true
	if workload.Paused = ptr.Deref(cronJob.Spec.Suspend, false); workload.Paused {
		workload.Replicas = 0
	}
	return workload
}
