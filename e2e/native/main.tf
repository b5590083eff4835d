terraform {
  required_providers {
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
  }
}

variable "image" { type = string }
variable "greeting" { type = string }

# KUBE_CONFIG_PATH names the hub's kubeconfig.
provider "kubernetes" {}

resource "kubernetes_namespace_v1" "infra" {
  metadata { name = "infra" }
}

resource "kubernetes_manifest" "subscription" {
  manifest = {
    apiVersion = "apps.clusternet.io/v1alpha1"
    kind       = "Subscription"
    metadata   = { name = "all", namespace = kubernetes_namespace_v1.infra.metadata[0].name }
    spec       = { subscribers = [{ clusterAffinity = {} }], feeds = [{ kind = "*" }] }
  }
}

locals {
  # The workloads wait to be ready, which they can be only once they are sent.
  namespace = kubernetes_manifest.subscription.manifest.metadata.namespace
}

resource "kubernetes_config_map_v1" "web" {
  metadata {
    name      = "web"
    namespace = local.namespace
  }
  data = { greeting = var.greeting }
}

resource "kubernetes_secret_v1" "web" {
  metadata {
    name      = "web"
    namespace = local.namespace
  }
  data = { password = "secret" }
}

resource "kubernetes_service_account_v1" "web" {
  metadata {
    name      = "web"
    namespace = local.namespace
  }
}

resource "kubernetes_service_v1" "web" {
  metadata {
    name      = "web"
    namespace = local.namespace
  }
  spec {
    selector = { app = "web" }
    port { port = 80 }
  }
}

resource "kubernetes_persistent_volume_claim_v1" "data" {
  metadata {
    name      = "data"
    namespace = local.namespace
  }
  spec {
    access_modes = ["ReadWriteOnce"]
    resources { requests = { storage = "1Gi" } }
  }
}

resource "kubernetes_deployment_v1" "web" {
  metadata {
    name      = "web"
    namespace = local.namespace
  }
  spec {
    selector { match_labels = { app = "web" } }
    template {
      metadata { labels = { app = "web" } }
      spec {
        termination_grace_period_seconds = 1
        container {
          name    = "main"
          image   = var.image
          command = ["sh", "-c", "echo ${var.greeting}; exec sleep 100000"]
        }
      }
    }
  }
}

resource "kubernetes_job_v1" "once" {
  metadata {
    name      = "once"
    namespace = local.namespace
  }
  spec {
    template {
      metadata {}
      spec {
        restart_policy = "Never"
        container {
          name    = "main"
          image   = var.image
          command = ["true"]
        }
      }
    }
  }
  wait_for_completion = true
}
