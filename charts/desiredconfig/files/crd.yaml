apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: desiredconfigs.desiredconfig.dev
spec:
  group: desiredconfig.dev
  names:
    kind: DesiredConfig
    plural: desiredconfigs
    shortNames:
    - dcfg
    singular: desiredconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - description: Ready objects out of all
      jsonPath: .status.readyOfTotal
      name: Objects
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A set of manifests that the operator applies, guards against drift and reports the readiness of.
        properties:
          spec:
            description: The objects that should exist, and how the operator keeps them that way.
            properties:
              absent:
                description: Objects that must not exist.
                items:
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    force:
                      description: This must be true to delete a Namespace, a CRD, a PersistentVolume or a PersistentVolumeClaim.
                      type: boolean
                    name:
                      type: string
                    namespace:
                      description: Defaults to the target namespace.
                      nullable: true
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              allowEmpty:
                description: Allow a config that had objects to have none, and so prune them all.
                type: boolean
              approval:
                description: |-
                  Which changes wait for `desiredconfig approve`. With Manual, all do. With Deletions, only one does that would delete
                  or recreate an object, or run a delete hook.
                enum:
                - Automatic
                - Manual
                - Deletions
                - null
                nullable: true
                type: string
              cluster:
                description: The cluster that the objects go to, if that is not this one. It cannot be added, changed or removed later.
                nullable: true
                properties:
                  secretRef:
                    description: A Secret in the config's namespace, with a kubeconfig in the entry `kubeconfig` or `value`.
                    properties:
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
              createNamespace:
                description: Create `targetNamespace` if it is missing. The config never deletes it.
                type: boolean
              deleteOptions:
                description: How objects are deleted.
                nullable: true
                properties:
                  gracePeriodSeconds:
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  propagationPolicy:
                    default: Background
                    enum:
                    - Background
                    - Foreground
                    - Orphan
                    type: string
                type: object
              deletionPolicy:
                default: DeleteIfCreated
                description: What happens to the objects when the config is deleted.
                enum:
                - DeleteIfCreated
                - Delete
                - Orphan
                type: string
              dependsOn:
                description: Configs that must be Ready at their current generation first.
                items:
                  properties:
                    name:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: Defaults to this config's namespace.
                      maxLength: 63
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                type: array
              handEditManagers:
                description: |-
                  Further field managers that count as a person, in addition to kubectl, oc, k9s and web consoles. `*` stands for
                  any text.
                items:
                  type: string
                type: array
              handEdits:
                default: Drift
                description: Whether an undeclared field that a person added is drift.
                enum:
                - Drift
                - Keep
                type: string
              hooks:
                description: |-
                  Run Helm's and Argo CD's hooks once for each revision, and honour Argo CD's sync waves. Defaults to true.
                  With false, a hook of an install or an upgrade is an ordinary object, and no other hook is applied.
                nullable: true
                type: boolean
              ignore:
                description: Fields that are set on creation and then neither reported nor corrected.
                items:
                  properties:
                    managers:
                      description: Field managers whose fields are ignored.
                      items:
                        type: string
                      type: array
                    paths:
                      description: Paths as status prints them, such as `.spec.template.spec.containers[*].image`.
                      items:
                        type: string
                      type: array
                    target:
                      default: {}
                      description: Selects objects of the config. A field that is left out matches every object.
                      properties:
                        kind:
                          nullable: true
                          type: string
                        group:
                          nullable: true
                          type: string
                        name:
                          nullable: true
                          type: string
                        namespace:
                          nullable: true
                          type: string
                      type: object
                  type: object
                type: array
              mode:
                default: Enforce
                description: Enforce applies and corrects drift. Apply writes only when a manifest changes. Observe never writes.
                enum:
                - Enforce
                - Apply
                - Observe
                type: string
              onFailure:
                description: RollBack goes back to the last Ready revision when a new one fails before it was ever Ready. Defaults to Stay.
                enum:
                - Stay
                - RollBack
                - null
                nullable: true
                type: string
              patches:
                description: Fields to own on objects that something else owns.
                items:
                  properties:
                    fields:
                      description: A partial manifest.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    options:
                      description: Command-line flags of one container.
                      nullable: true
                      properties:
                        container:
                          type: string
                        set:
                          description: The value of each `--flag=value`. Null removes the flag.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - container
                      - set
                      type: object
                    target:
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Defaults to the target namespace.
                          nullable: true
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                  required:
                  - target
                  type: object
                type: array
              pauseUntil:
                description: Until this time the config acts as in Observe mode.
                format: date-time
                nullable: true
                type: string
              progressDeadline:
                description: |-
                  How long the config may make no progress before it is Stalled, such as `90s` or `1h30m`. Defaults to `10m`. `0s`
                  means no deadline.
                maxLength: 32
                nullable: true
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              prunePolicy:
                default: DeleteIfCreated
                description: What happens to an object that is dropped from the config.
                enum:
                - DeleteIfCreated
                - Delete
                - Orphan
                type: string
              readiness:
                description: Rules that replace the built-in readiness verdict. The first that matches an object counts.
                items:
                  description: A user's own test of readiness.
                  properties:
                    condition:
                      description: A status condition that must hold.
                      nullable: true
                      properties:
                        status:
                          description: The status that the condition must have, as a string or a boolean. Defaults to true.
                          x-kubernetes-preserve-unknown-fields: true
                        type:
                          type: string
                      required:
                      - type
                      type: object
                    failed:
                      description: A CEL expression over `self` that is true when the object has failed.
                      nullable: true
                      type: string
                    maxUnavailable:
                      description: |-
                        How many of a DaemonSet's nodes may be down, as a count or a percentage. It does not matter whether their pods
                        are old or new.
                      nullable: true
                      x-kubernetes-int-or-string: true
                    ready:
                      description: A CEL expression over `self` that is true when the object is ready.
                      nullable: true
                      type: string
                    skip:
                      description: "Skip the built-in verdict: the object is ready once its controller has seen it."
                      type: boolean
                    target:
                      default: {}
                      description: Selects objects of the config. A field that is left out matches every object.
                      properties:
                        kind:
                          nullable: true
                          type: string
                        group:
                          nullable: true
                          type: string
                        name:
                          nullable: true
                          type: string
                        namespace:
                          nullable: true
                          type: string
                      type: object
                  type: object
                type: array
              resources:
                description: Manifests of any kind. Lists are flattened.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              resourcesFrom:
                description: "Further manifests: from ConfigMaps and Secrets in this namespace, Git, a registry, a URL or a chart."
                items:
                  description: |-
                    A source of manifests. Set exactly one of `configMap`, `secret`, `helmRelease`, `git`, `oci`, `url` and `chart`. The
                    last four are the remote sources, and all other fields but `substitute`, `convert` and `tree` apply only to those.
                  oneOf:
                  - required:
                    - configMap
                  - required:
                    - secret
                  - required:
                    - helmRelease
                  - required:
                    - git
                  - required:
                    - oci
                  - required:
                    - url
                  - required:
                    - chart
                  properties:
                    chart:
                      description: A chart in an HTTP or `oci://` repository.
                      nullable: true
                      properties:
                        digest:
                          description: "The digest that this one version must have: that of its manifest in a registry, or that of its package in an index."
                          nullable: true
                          type: string
                        ignoreIndexDigest:
                          description: Takes a package whose digest is not the one in the repository's index, as Helm does.
                          type: boolean
                        name:
                          type: string
                        repository:
                          type: string
                        version:
                          description: A version or a range. Defaults to the highest release.
                          nullable: true
                          type: string
                      required:
                      - name
                      - repository
                      type: object
                    configMap:
                      nullable: true
                      properties:
                        key:
                          description: The one key to read. Without it, all keys are read in order.
                          nullable: true
                          type: string
                        name:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    convert:
                      description: |-
                        Turns the Flux Kustomizations and HelmReleases, and the Argo CD Applications and ApplicationSets, among the
                        source's manifests into configs and sets.
                      type: boolean
                    decryption:
                      description: Decrypts SOPS files before they are rendered.
                      nullable: true
                      properties:
                        secretRef:
                          description: A Secret with age keys in entries named `*.agekey`.
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            namespace:
                              description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                              maxLength: 63
                              nullable: true
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - secretRef
                      type: object
                    directory:
                      description: Which files of a plain folder are read.
                      nullable: true
                      properties:
                        exclude:
                          description: A file that matches one of these globs is not read, whatever `include` says.
                          items:
                            type: string
                          type: array
                        include:
                          description: Globs on the path below the folder. If there are any, only a file that matches one is read. `*` also matches `/`.
                          items:
                            type: string
                          type: array
                        recurse:
                          description: Whether subfolders are read too. Defaults to true.
                          nullable: true
                          type: boolean
                      type: object
                    git:
                      description: A Git repository. Takes at most one of `branch`, `tag`, `semver`, `commit` and `revision`; the default is the remote's HEAD.
                      nullable: true
                      properties:
                        branch:
                          nullable: true
                          type: string
                        commit:
                          nullable: true
                          type: string
                        revision:
                          description: A branch, a tag, a full ref, a range or a commit, whichever it turns out to be.
                          nullable: true
                          type: string
                        semver:
                          description: Follow the highest tag in this range, such as `1.x` or `>=1.2 <2`.
                          nullable: true
                          type: string
                        tag:
                          nullable: true
                          type: string
                        url:
                          type: string
                      required:
                      - url
                      type: object
                    helm:
                      description: The options for rendering a source that is a chart.
                      nullable: true
                      properties:
                        chart:
                          description: Changes to the chart itself, before it is rendered.
                          nullable: true
                          properties:
                            holdUntilNewVersion:
                              description: A chart in Git stays at one commit until a newer one has another name or version in `Chart.yaml`.
                              type: boolean
                            ignoreMissingValuesFiles:
                              type: boolean
                            skipHooks:
                              description: Leaves out the chart's hooks.
                              type: boolean
                            skipSchemaValidation:
                              description: Does not check the values against the chart's schema.
                              type: boolean
                            valuesFiles:
                              description: |-
                                These files, merged, take the place of the chart's `values.yaml`. Each is relative to the chart, or with a leading
                                `/` to the source's root.
                              items:
                                type: string
                              type: array
                            versionMetadata:
                              description: |-
                                Replaces what follows the `+` in the chart's version. `{revision}` stands for the first 12 digits of the source's
                                commit or digest. `{generation}` stands for the number that Flux has put at the end of the release's version, or 1.
                              nullable: true
                              type: string
                          type: object
                        namespace:
                          description: The namespace that the templates see. Defaults to the target namespace.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        parameters:
                          description: Values as Helm's `--set` takes them. They override all others.
                          items:
                            description: One value for a chart. A comma in it needs no backslash, and `{a,b}` is a list.
                            properties:
                              forceString:
                                description: The value is a string, even if it reads as a number or a boolean.
                                type: boolean
                              name:
                                type: string
                              value:
                                default: ""
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        releaseName:
                          description: The name of the release. Defaults to the config's name.
                          maxLength: 53
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        skipCrdUpgrades:
                          description: Creates those CRDs if they are missing, and never changes their specs.
                          type: boolean
                        skipCrds:
                          description: Leaves out the CRDs in the `crds/` folders of the chart and its subcharts.
                          type: boolean
                        storageNamespace:
                          description: Where `takeOver` looks for Helm's records of the release. Defaults to the release's namespace.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        values:
                          description: Values for the chart. They override those of `valuesFrom`.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFrom:
                          description: Files, ConfigMaps and Secrets that hold values. A later entry overrides an earlier one.
                          items:
                            description: |-
                              Values for a chart. Set exactly one of `configMap`, `secret`, `file` and `text`. What a chart makes of a Secret's values
                              counts as secret.
                            oneOf:
                            - required:
                              - configMap
                            - required:
                              - secret
                            - required:
                              - file
                            - required:
                              - text
                            properties:
                              configMap:
                                nullable: true
                                properties:
                                  key:
                                    description: The one key to read. Without it, all keys are read in order.
                                    nullable: true
                                    type: string
                                  name:
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  namespace:
                                    description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                                    maxLength: 63
                                    nullable: true
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                              file:
                                description: |-
                                  A values file, relative to the chart. With a leading `/`, or with `git`, it is relative to the repository's root.
                                  A pattern such as `values/*.yaml` gives every file that matches.
                                nullable: true
                                type: string
                              git:
                                description: The repository that holds `file`, if that is not the chart's own source.
                                nullable: true
                                properties:
                                  branch:
                                    nullable: true
                                    type: string
                                  commit:
                                    nullable: true
                                    type: string
                                  revision:
                                    description: A branch, a tag, a full ref, a range or a commit, whichever it turns out to be.
                                    nullable: true
                                    type: string
                                  semver:
                                    description: Follow the highest tag in this range, such as `1.x` or `>=1.2 <2`.
                                    nullable: true
                                    type: string
                                  tag:
                                    nullable: true
                                    type: string
                                  url:
                                    type: string
                                required:
                                - url
                                type: object
                              literal:
                                description: The value at `targetPath` is exactly the entry's text, as a string.
                                type: boolean
                              optional:
                                description: The object, its key or the file need not exist.
                                type: boolean
                              secret:
                                nullable: true
                                properties:
                                  key:
                                    description: The one key to read. Without it, all keys are read in order.
                                    nullable: true
                                    type: string
                                  name:
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  namespace:
                                    description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                                    maxLength: 63
                                    nullable: true
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                              secretRef:
                                description: A Secret with the credentials for `git`.
                                nullable: true
                                properties:
                                  name:
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  namespace:
                                    description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                                    maxLength: 63
                                    nullable: true
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                              targetPath:
                                description: Sets this one value, such as `db.password`, to the text of the entry that `key` names.
                                nullable: true
                                type: string
                              text:
                                description: Values as YAML text.
                                nullable: true
                                type: string
                            type: object
                          type: array
                      type: object
                    helmRelease:
                      description: The manifests of a Helm release in this namespace, as last deployed. This is allowed only in Observe mode.
                      nullable: true
                      properties:
                        name:
                          maxLength: 53
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    interval:
                      description: How often the remote is polled. Defaults to `1m`, and must be at least `1s`.
                      maxLength: 32
                      nullable: true
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    kustomize:
                      description: |-
                        Settings that are added to the source's kustomization. For a chart or a plain folder, kustomize applies them to
                        the manifests.
                      nullable: true
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for every object's own metadata. They go into no pod template.
                          type: object
                        commonAnnotations:
                          additionalProperties:
                            type: string
                          description: Annotations for every object, and for its pod template too.
                          type: object
                        commonLabels:
                          description: Labels for every object, as an entry of a kustomization's `labels`.
                          nullable: true
                          properties:
                            includeSelectors:
                              description: They also go into selectors and pod templates.
                              type: boolean
                            includeTemplates:
                              description: They also go into pod templates.
                              type: boolean
                            pairs:
                              additionalProperties:
                                type: string
                              type: object
                          required:
                          - pairs
                          type: object
                        components:
                          description: Folders of kustomize components, relative to `path`.
                          items:
                            type: string
                          type: array
                        ignoreMissingComponents:
                          description: Leaves out those of `components` that do not exist.
                          type: boolean
                        images:
                          items:
                            description: Replaces the name, the tag or the digest of a container image.
                            properties:
                              digest:
                                nullable: true
                                type: string
                              name:
                                description: The image's name in the manifests, without its tag.
                                type: string
                              newName:
                                nullable: true
                                type: string
                              newTag:
                                nullable: true
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels for every object's own metadata. They go into no selector and no pod template.
                          type: object
                        namePrefix:
                          nullable: true
                          type: string
                        nameSuffix:
                          nullable: true
                          type: string
                        namespace:
                          description: The namespace of every namespaced object, also of one that names another.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        patches:
                          items:
                            description: A strategic merge patch, or a JSON patch with a `target`.
                            properties:
                              options:
                                additionalProperties:
                                  type: boolean
                                description: kustomize's `allowNameChange` and `allowKindChange`.
                                type: object
                              patch:
                                description: The patch, as YAML or JSON text.
                                type: string
                              target:
                                description: Selects the objects to patch, as in a kustomization.
                                nullable: true
                                properties:
                                  kind:
                                    nullable: true
                                    type: string
                                  annotationSelector:
                                    nullable: true
                                    type: string
                                  group:
                                    nullable: true
                                    type: string
                                  labelSelector:
                                    nullable: true
                                    type: string
                                  name:
                                    nullable: true
                                    type: string
                                  namespace:
                                    nullable: true
                                    type: string
                                  version:
                                    nullable: true
                                    type: string
                                type: object
                            required:
                            - patch
                            type: object
                          type: array
                        replicas:
                          items:
                            description: Sets the replicas of the workloads of this name.
                            properties:
                              count:
                                format: uint32
                                minimum: 0.0
                                type: integer
                              name:
                                type: string
                            required:
                            - count
                            - name
                            type: object
                          type: array
                      type: object
                    oci:
                      description: An artifact in a registry. Takes at most one of `tag`, `semver` and `digest`; the default is the tag `latest`.
                      nullable: true
                      properties:
                        digest:
                          nullable: true
                          type: string
                        semver:
                          description: Follow the highest tag in this range.
                          nullable: true
                          type: string
                        tag:
                          nullable: true
                          type: string
                        url:
                          type: string
                      required:
                      - url
                      type: object
                    path:
                      description: A file or a folder in the remote. Defaults to its root.
                      nullable: true
                      type: string
                    pinnedOnly:
                      description: |-
                        Refuses whatever else the source's files fetch, unless a push cannot change it: a remote base must name a commit, and
                        a chart one version. A set with stages makes this true unless its template says otherwise.
                      nullable: true
                      type: boolean
                    readAs:
                      description: Reads the source's files by the rules of another tool.
                      nullable: true
                      properties:
                        application:
                          description: For Argo CD, the Application's name. It is the default name of a release, and selects `.argocd-source-NAME.yaml`.
                          nullable: true
                          type: string
                        ignore:
                          description: For Flux, patterns that count after those of the `.sourceignore` files.
                          nullable: true
                          type: string
                        tool:
                          enum:
                          - Flux
                          - ArgoCD
                          type: string
                      required:
                      - tool
                      type: object
                    secret:
                      nullable: true
                      properties:
                        key:
                          description: The one key to read. Without it, all keys are read in order.
                          nullable: true
                          type: string
                        name:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    secretRef:
                      description: |-
                        A Secret with the credentials for the remote: `username` and `password`, or `identity` and `known_hosts`, or a
                        docker config. It may also hold `ca.crt`.
                      nullable: true
                      properties:
                        name:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    substitute:
                      description: Replaces each `${NAME}` in the source's manifests with the value of that variable.
                      nullable: true
                      properties:
                        from:
                          description: ConfigMaps and Secrets whose entries are variables. A later one overrides an earlier one.
                          items:
                            description: An object that holds variables. Set exactly one of `configMap` and `secret`.
                            oneOf:
                            - required:
                              - configMap
                            - required:
                              - secret
                            properties:
                              configMap:
                                nullable: true
                                properties:
                                  name:
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  namespace:
                                    description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                                    maxLength: 63
                                    nullable: true
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                              optional:
                                description: The object need not exist.
                                type: boolean
                              secret:
                                nullable: true
                                properties:
                                  name:
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  namespace:
                                    description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                                    maxLength: 63
                                    nullable: true
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                            type: object
                          type: array
                        undefined:
                          description: What a variable with neither a value nor a default gives. Defaults to Error.
                          enum:
                          - Error
                          - Empty
                          - null
                          nullable: true
                          type: string
                        values:
                          additionalProperties:
                            type: string
                          description: Variables by name. They override those of `from`.
                          type: object
                      type: object
                    tree:
                      description: The place of a converted config among the others. `convert` and `desiredconfig import` set this.
                      nullable: true
                      properties:
                        ancestors:
                          description: The objects that this config and those above it stand for, as `KIND/NAMESPACE/NAME`, from the root down.
                          items:
                            type: string
                          type: array
                        clusters:
                          additionalProperties:
                            type: string
                          description: The Secret for each name or server URL by which Applications mean a cluster. `in-cluster` stands for this one.
                          type: object
                        configs:
                          additionalProperties:
                            type: string
                          description: The objects whose configs are not named as children are, each with its config as `NAMESPACE/NAME`.
                          type: object
                        credentials:
                          additionalProperties:
                            properties:
                              name:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              namespace:
                                description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                                maxLength: 63
                                nullable: true
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          description: The Secret for each prefix of the URLs that Applications name. The longest prefix that matches counts.
                          type: object
                        decryption:
                          description: |-
                            The age keys for each Kustomization whose `decryption` names no Secret. This is Flux's `--sops-age-secret`, and
                            defaults to the root's own keys.
                          nullable: true
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            namespace:
                              description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                              maxLength: 63
                              nullable: true
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        defaultServiceAccount:
                          description: |-
                            The ServiceAccount, in its own namespace, of each Flux object that names none. This is Flux's
                            `--default-service-account`.
                          maxLength: 253
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        home:
                          description: The namespace of the root's children, if this config is in another.
                          nullable: true
                          type: string
                        metWhenApplied:
                          description: The configs that depend on this one do not wait for its children, as with a Kustomization that has no health check.
                          type: boolean
                        source:
                          description: |-
                            Flux's name for this source's own remote, as `KIND/NAMESPACE/NAME`. It counts where no source of that name is found.
                            For a root, it defaults to the GitRepository or OCIRepository `flux-system/flux-system`.
                          nullable: true
                          type: string
                        undefined:
                          description: |-
                            What an undefined variable gives in each Kustomization. Flux before 2.9 made it empty. Defaults to the root's own
                            `substitute.undefined`.
                          enum:
                          - Error
                          - Empty
                          - null
                          nullable: true
                          type: string
                      type: object
                    url:
                      description: A file of manifests, or a .tar.gz.
                      nullable: true
                      properties:
                        sha256:
                          description: The SHA-256 of the file. A download with another digest is refused.
                          nullable: true
                          type: string
                        url:
                          type: string
                      required:
                      - url
                      type: object
                    verify:
                      description: Refuses a commit, tag, artifact or OCI chart that none of these keys has signed.
                      nullable: true
                      properties:
                        secretRef:
                          description: A Secret with SSH `allowed_signers`, OpenPGP keys in entries named `*.asc`, or cosign keys in `*.pub`.
                          properties:
                            name:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            namespace:
                              description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                              maxLength: 63
                              nullable: true
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - secretRef
                      type: object
                  type: object
                type: array
              restartOnChange:
                description: |-
                  Whether a workload is rolled when the data changes in a ConfigMap or Secret of this config that its pods use.
                  Unset, it is rolled for what a running pod never sees again: `env`, `envFrom` and `subPath` mounts. True adds
                  all other volumes, and false rolls nothing.
                nullable: true
                type: boolean
              revisionHistoryLimit:
                description: How many revisions that became Ready are kept for rollbacks. Defaults to 5.
                format: uint32
                maximum: 100.0
                minimum: 0.0
                nullable: true
                type: integer
              serviceAccountName:
                description: |-
                  The ServiceAccount in this namespace to act as. Without it, the operator acts as itself in a trusted namespace,
                  and as `default` anywhere else.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sourcesRevision:
                description: "`desiredconfig pack` sets this. The sources are used only once they all carry this revision."
                nullable: true
                type: string
              staticPods:
                description: Flags and fields of static pods, which are files on their nodes. Writing them requires the agent on each node.
                items:
                  properties:
                    fields:
                      description: A partial manifest.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: "`metadata.name` in the pod's file."
                      type: string
                    namespace:
                      description: Defaults to kube-system.
                      nullable: true
                      type: string
                    nodeSelector:
                      additionalProperties:
                        type: string
                      description: The labels of the nodes that run the pod. Without any labels, all nodes are selected.
                      type: object
                    options:
                      description: Command-line flags of one container.
                      nullable: true
                      properties:
                        container:
                          type: string
                        set:
                          description: The value of each `--flag=value`. Null removes the flag.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - container
                      - set
                      type: object
                  required:
                  - name
                  type: object
                type: array
              suspend:
                description: While this is true, the operator neither checks nor writes the config's objects.
                type: boolean
              takeOver:
                description: |-
                  When an object is adopted, also remove the fields that Helm, Flux or Argo CD declared and the manifest does not.
                  Such an object is pruned when it is dropped, as that tool would have done.
                type: boolean
              targetNamespace:
                description: The namespace of manifests that name none. Defaults to the config's own.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              waitFor:
                description: Objects that something else creates, and that must be ready.
                items:
                  description: Objects to wait for. Set exactly one of `name`, `namePrefix` and `selector`.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    condition:
                      description: A status condition that must hold.
                      nullable: true
                      properties:
                        status:
                          description: The status that the condition must have, as a string or a boolean. Defaults to true.
                          x-kubernetes-preserve-unknown-fields: true
                        type:
                          type: string
                      required:
                      - type
                      type: object
                    failed:
                      description: A CEL expression over `self` that is true when the object has failed.
                      nullable: true
                      type: string
                    name:
                      nullable: true
                      type: string
                    namePrefix:
                      nullable: true
                      type: string
                    namespace:
                      description: Defaults to the target namespace.
                      nullable: true
                      type: string
                    ready:
                      description: A CEL expression over `self` that is true when the object is ready.
                      nullable: true
                      type: string
                    selector:
                      description: A label selector is a label query over a set of resources. The result of matchLabels and matchExpressions are ANDed. An empty label selector matches all objects. A null label selector matches no objects.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                    wave:
                      default: 0
                      description: The wave that this entry belongs to. Higher waves wait for it.
                      format: int32
                      type: integer
                  required:
                  - apiVersion
                  - kind
                  type: object
                type: array
              windows:
                description: A change starts only inside an Allow window, if there is any, and never inside a Deny window.
                items:
                  description: A recurring span of time in which a change may start, or may not.
                  properties:
                    kind:
                      enum:
                      - Allow
                      - Deny
                      type: string
                    duration:
                      description: How long it stays open, such as `2h`.
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    schedule:
                      description: When the window opens, as a cron schedule of five fields, such as `0 22 * * MON-FRI`.
                      maxLength: 128
                      pattern: ^ *(@(hourly|daily|weekly|monthly|yearly)|((\*|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)(,((\*|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?))* +((\*|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)(,((\*|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?))* +((\*|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|\?|L)(,((\*|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|\?|L))* +((\*|(0?[1-9]|1[0-2]|(?i:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))(-(0?[1-9]|1[0-2]|(?i:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)))?)(/[1-9][0-9]?)?)(,((\*|(0?[1-9]|1[0-2]|(?i:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))(-(0?[1-9]|1[0-2]|(?i:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)))?)(/[1-9][0-9]?)?))* +((\*|([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT))(-([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT)))?)(/[1-9][0-9]?)?|\?|([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT))#[1-5L])(,((\*|([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT))(-([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT)))?)(/[1-9][0-9]?)?|\?|([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT))#[1-5L]))*) *$
                      type: string
                    timeZone:
                      description: The IANA time zone of the schedule, such as `Europe/Berlin`. Defaults to UTC.
                      maxLength: 64
                      nullable: true
                      pattern: ^(UTC|GMT|[CEMW]ET|EST5EDT|CST6CDT|MST7MDT|PST8PDT|(Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Chile|Etc|Europe|Indian|Mexico|Pacific|US)(/[A-Za-z0-9_+-]+){1,2})$
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 20
                type: array
            type: object
            x-kubernetes-validations:
            - message: cluster cannot be added, changed or removed; create another config instead
              rule: has(self.cluster) == has(oldSelf.cluster) && (!has(self.cluster) || self.cluster == oldSelf.cluster)
          status:
            default:
              observedGeneration: -1
            properties:
              approved:
                description: "What the config enforces while a change waits: the last content that was let through, and its rules."
                nullable: true
                properties:
                  by:
                    description: The user who approved it, if it needed that.
                    nullable: true
                    type: string
                  copy:
                    description: Where the cluster keeps a copy of that content.
                    nullable: true
                    properties:
                      account:
                        description: The ServiceAccount that the content was read as.
                        nullable: true
                        type: string
                      digest:
                        description: The digest of the copy. The copy contains a random salt, so the digest reveals no value.
                        type: string
                      hooks:
                        description: An opaque value that identifies the delete and rollback hooks in the copy, which can change within a revision.
                        nullable: true
                        type: string
                      parts:
                        description: The number of objects that hold the copy.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      reads:
                        description: An opaque value that identifies the objects that the content was made from. The copy lists them.
                        nullable: true
                        type: string
                      secret:
                        description: Whether those objects are Secrets. Otherwise they are ControllerRevisions.
                        type: boolean
                      slot:
                        description: Which of two places holds the copy. They alternate, so that the last copy stays complete until the next one is.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      version:
                        description: The version that the copy holds. It is an earlier one while the config may not write.
                        type: string
                      whole:
                        description: The copy has all of the revision's `patches`, `absent` and `staticPods`. Otherwise those of the spec stand in.
                        type: boolean
                    required:
                    - digest
                    - parts
                    - slot
                    - version
                    type: object
                  rules:
                    description: The fields of a spec that belong to no revision, and yet decide what is written.
                    properties:
                      allowEmpty:
                        type: boolean
                      createNamespace:
                        description: The namespace that is created if it is missing.
                        nullable: true
                        type: string
                      deleteOptions:
                        nullable: true
                        properties:
                          gracePeriodSeconds:
                            format: int64
                            minimum: 0.0
                            nullable: true
                            type: integer
                          propagationPolicy:
                            default: Background
                            enum:
                            - Background
                            - Foreground
                            - Orphan
                            type: string
                        type: object
                      handEditManagers:
                        items:
                          type: string
                        type: array
                      handEdits:
                        enum:
                        - Drift
                        - Keep
                        type: string
                      hooks:
                        type: boolean
                      ignore:
                        items:
                          properties:
                            managers:
                              description: Field managers whose fields are ignored.
                              items:
                                type: string
                              type: array
                            paths:
                              description: Paths as status prints them, such as `.spec.template.spec.containers[*].image`.
                              items:
                                type: string
                              type: array
                            target:
                              default: {}
                              description: Selects objects of the config. A field that is left out matches every object.
                              properties:
                                kind:
                                  nullable: true
                                  type: string
                                group:
                                  nullable: true
                                  type: string
                                name:
                                  nullable: true
                                  type: string
                                namespace:
                                  nullable: true
                                  type: string
                              type: object
                          type: object
                        type: array
                      prunePolicy:
                        enum:
                        - DeleteIfCreated
                        - Delete
                        - Orphan
                        type: string
                      restartOnChange:
                        nullable: true
                        type: boolean
                      takeOver:
                        type: boolean
                    required:
                    - allowEmpty
                    - handEdits
                    - hooks
                    - prunePolicy
                    - takeOver
                    type: object
                  version:
                    description: An opaque value that changes with the content.
                    type: string
                required:
                - rules
                - version
                type: object
              cluster:
                description: Identifies the other cluster that the objects are in, by the UID of its kube-system namespace.
                nullable: true
                type: string
              clusterServer:
                description: A digest of that cluster's address and certificate authority, as the operator last accepted them.
                nullable: true
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled, Drifted or SourceReady.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              corrections:
                description: The last ten corrections, newest first.
                items:
                  description: A correction of drift in one object.
                  properties:
                    kind:
                      type: string
                    drift:
                      items:
                        description: One field that differs. A string is shown as it is, anything else as JSON.
                        properties:
                          desired:
                            nullable: true
                            type: string
                          live:
                            nullable: true
                            type: string
                          manager:
                            description: The field manager that set the live value. The server records none for a removal.
                            nullable: true
                            type: string
                          path:
                            type: string
                        required:
                        - path
                        type: object
                      type: array
                    driftOmitted:
                      description: How many further differences were cut from `drift`.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    message:
                      description: Says what happened if `drift` cannot, for example that the object had been deleted.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    time:
                      type: string
                  required:
                  - kind
                  - name
                  - time
                  type: object
                type: array
              deleteHooks:
                description: The hook events that deleting the config has yet to go through. It is empty for a config with no delete hook.
                items:
                  enum:
                  - pre-install
                  - post-install
                  - pre-upgrade
                  - post-upgrade
                  - pre-rollback
                  - post-rollback
                  - pre-delete
                  - post-delete
                  - sync
                  - sync-fail
                  type: string
                type: array
              fetched:
                description: |-
                  Identifies the last good content of a config with remote sources. The values are opaque, and none is derived from a
                  secret value.
                nullable: true
                properties:
                  basis:
                    description: Identifies the spec, ConfigMaps and Secrets that the content was made from.
                    type: string
                  copy:
                    description: Where the cluster keeps a copy of that content.
                    nullable: true
                    properties:
                      account:
                        description: The ServiceAccount that the content was read as.
                        nullable: true
                        type: string
                      digest:
                        description: The digest of the copy. The copy contains a random salt, so the digest reveals no value.
                        type: string
                      hooks:
                        description: An opaque value that identifies the delete and rollback hooks in the copy, which can change within a revision.
                        nullable: true
                        type: string
                      parts:
                        description: The number of objects that hold the copy.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      reads:
                        description: An opaque value that identifies the objects that the content was made from. The copy lists them.
                        nullable: true
                        type: string
                      secret:
                        description: Whether those objects are Secrets. Otherwise they are ControllerRevisions.
                        type: boolean
                      slot:
                        description: Which of two places holds the copy. They alternate, so that the last copy stays complete until the next one is.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      version:
                        description: The version that the copy holds. It is an earlier one while the config may not write.
                        type: string
                      whole:
                        description: The copy has all of the revision's `patches`, `absent` and `staticPods`. Otherwise those of the spec stand in.
                        type: boolean
                    required:
                    - digest
                    - parts
                    - slot
                    - version
                    type: object
                  regenerated:
                    description: The last `desiredconfig.dev/regenerate-requested-at` that was carried out.
                    nullable: true
                    type: string
                  version:
                    description: This changes whenever a manifest does.
                    type: string
                required:
                - basis
                - version
                type: object
              history:
                description: The revisions, newest first.
                items:
                  description: |-
                    Each item may have these fields:

                    `approvedBy`: The user who approved the revision.

                    `changes`: The objects that the revision added, changed and dropped.

                    `content`: An opaque value that identifies the manifests. It is never derived from a secret value.

                    `extras`: The same for `patches`, `absent`, `staticPods` and `targetNamespace`.

                    `failureHooks`: The revision has `SyncFail` hooks that have yet to run. They do if it fails.

                    `hooks`: The hook events that have yet to finish, in order.

                    `id`: An opaque value that tells this revision from another of the same number, which a rename or a lost status can produce. Only a revision with hooks has one, and it changes with each rollback to the revision.

                    `kept`: The copy of the manifests that a rollback would restore. It is unset if the cluster has none.

                    `message`: Why the revision failed, or why the cluster has no copy of it.

                    `outcome`

                    `revision`: The revision's number. The first is 1.

                    `sources`: Up to ten of the sources that the revision came from.

                    `time`: When the operator first saw the revision.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              homeCluster:
                description: Identifies this cluster in the owner annotations of the objects in the other one.
                nullable: true
                type: string
              lastHandledReconcileAt:
                description: The last `desiredconfig.dev/reconcile-requested-at` that was carried out.
                nullable: true
                type: string
              lastHandledRollback:
                description: The last `desiredconfig.dev/rollback` that was carried out or refused.
                nullable: true
                type: string
              lastProgressTime:
                description: When the work that is under way last advanced. The progress deadline counts from this time.
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation that this status describes. It is -1 until the first reconcile.
                format: int64
                type: integer
              observedSources:
                description: The versions of `resourcesFrom` that this status describes.
                items:
                  properties:
                    kind:
                      description: "The type of the source: ConfigMap, Secret, Git, OCI, URL or Chart."
                      type: string
                    name:
                      description: The name of the object, or the URL of a remote without any credential.
                      type: string
                    namespace:
                      description: The namespace of the object, if the spec names one.
                      nullable: true
                      type: string
                    resourceVersion:
                      type: string
                    revision:
                      description: The commit, digest or chart version of a remote.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              pending:
                description: This is set while a change waits for an approval or a window.
                nullable: true
                properties:
                  changes:
                    description: The objects that the change adds, changes and drops.
                    type: string
                  content:
                    description: An opaque value that tells whether the same change still waits. It is never derived from a secret value.
                    type: string
                  id:
                    description: Stands for exactly this change, and reveals nothing of it.
                    type: string
                  reason:
                    description: What a change waits for. This is also the reason of the Ready condition.
                    enum:
                    - AwaitingApproval
                    - OutsideWindow
                    type: string
                  until:
                    description: When the next window lets the change start.
                    nullable: true
                    type: string
                required:
                - changes
                - id
                - reason
                type: object
              readyOfTotal:
                description: The summary as `kubectl get` prints it.
                type: string
              resources:
                description: "The inventory: every object that the config lists or still owns."
                items:
                  description: |-
                    Each item may have these fields:

                    `apiVersion`

                    `applied`: An opaque value that identifies the manifest that was last applied. It is never derived from a secret value.

                    `dataChangedAt`: For a ConfigMap or Secret, this is when its data last changed. For a workload, it is the latest such change among those that its pods use.

                    `drift`

                    `driftOmitted`: How many further differences were cut from `drift`.

                    `finished`: How a hook, or a Job that removes itself, ended.

                    `hookRun`: The revision and the event that a hook last ran for.

                    `keptOn`: This is set if an annotation of the manifest keeps the object only from pruning, or only when the config is deleted.

                    `kind`

                    `lent`: An opaque list of the declared fields that a controller owns because it rewrote them with an equivalent value.

                    `message`

                    `mutated`: The server or its admission changed a declared value when the manifest was applied.

                    `name`

                    `namespace`

                    `notRolled`: The workload's pods were not restarted for that change, and no edit has restarted them since.

                    `origin`: How the config came to own the object. It is unset while the config does not own it.

                    `prune`: The manifest's `desiredconfig.dev/prune` annotation, or `keep` if another tool's annotation says the same.

                    `readiness`

                    `rerunFor`: An opaque value for the last `reconcile --rerun` that ran this Job again.

                    `restored`: An opaque list of the declared empty values that corrections have put back, and how often.

                    `role`: This is set for an entry of `patches`, `absent` or `staticPods`.

                    `spared`: An opaque list of the undeclared fields that are not drift, because their manager set them before it counted as a person.

                    `sync`

                    `uid`

                    `unconfirmed`: The API server could not confirm the comparison with a dry run, so `sync` is the operator's own verdict.

                    `warning`: The API server's warnings from the last write of the object. They are also in `message`.

                    `wave`
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              revision:
                description: The number of the revision that is enforced now.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              rollback:
                description: This is set while an earlier revision is enforced.
                nullable: true
                properties:
                  cause:
                    type: string
                  from:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  to:
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - cause
                - from
                - to
                type: object
              stages:
                description: For a set, how far its rollout has come in each stage.
                items:
                  properties:
                    configs:
                      description: The names of the stage's configs.
                      items:
                        type: string
                      type: array
                    content:
                      description: An opaque value that identifies the content that `phase` and `readySince` are about.
                      type: string
                    message:
                      description: What the stage waits for.
                      type: string
                    phase:
                      enum:
                      - Waiting
                      - Updating
                      - Soaking
                      - Halted
                      - Done
                      type: string
                    ready:
                      description: How many of them are Ready with it.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    readySince:
                      description: Since when the stage has been Ready with that content. The soak counts from then.
                      nullable: true
                      type: string
                    updated:
                      description: How many of them have the newest content.
                      format: uint32
                      minimum: 0.0
                      type: integer
                  required:
                  - phase
                  - ready
                  - updated
                  type: object
                type: array
              summary:
                nullable: true
                properties:
                  drifted:
                    description: The number of objects that differ from their manifests or are missing.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  ready:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  total:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  updated:
                    description: For a set, the number of configs that have its newest content.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                required:
                - drifted
                - ready
                - total
                type: object
              waitingFor:
                description: The `dependsOn` and `waitFor` entries that do not hold yet.
                items:
                  type: string
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: DesiredConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: desiredconfigsets.desiredconfig.dev
spec:
  group: desiredconfig.dev
  names:
    kind: DesiredConfigSet
    plural: desiredconfigsets
    shortNames:
    - dcfgset
    singular: desiredconfigset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - description: Configs that have the newest content
      jsonPath: .status.summary.updated
      name: Updated
      type: integer
    - description: Ready configs out of all
      jsonPath: .status.readyOfTotal
      name: Configs
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A template that the operator makes many DesiredConfigs of, and rolls out in stages.
        properties:
          spec:
            description: "The configs that should exist: one for each combination of what the generators give."
            properties:
              approval:
                description: |-
                  Which changes wait for `desiredconfig approve`. With Manual, all do. With Deletions, only one does that would delete
                  or recreate an object, or run a delete hook.
                enum:
                - Automatic
                - Manual
                - Deletions
                - null
                nullable: true
                type: string
              deletionPolicy:
                description: What happens to the configs when the set is deleted. Defaults to Orphan.
                enum:
                - DeleteIfCreated
                - Delete
                - Orphan
                - null
                nullable: true
                type: string
              generators:
                description: Each gives a list of values. The set has one config for each combination.
                items:
                  description: A list of values. Set exactly one of `clusters`, `git` and `list`.
                  oneOf:
                  - required:
                    - clusters
                  - required:
                    - git
                  - required:
                    - list
                  properties:
                    clusters:
                      description: Selects Secrets in this namespace. Each gives its `name`, `labels` and `annotations`.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                    exclude:
                      description: Patterns for the folders or files to leave out.
                      items:
                        type: string
                      type: array
                    files:
                      description: |-
                        Patterns such as `envs/*.yaml`. Each file that matches gives its `name` without the extension, its `path`, that
                        path's `segments`, and its `content`, which is read as YAML.
                      items:
                        type: string
                      type: array
                    folders:
                      description: Patterns such as `apps/*`. Each folder that matches gives its `name`, its `path`, and that path's `segments`.
                      items:
                        type: string
                      type: array
                    git:
                      description: The repository that has the `folders` or the `files`.
                      nullable: true
                      properties:
                        branch:
                          nullable: true
                          type: string
                        commit:
                          nullable: true
                          type: string
                        revision:
                          description: A branch, a tag, a full ref, a range or a commit, whichever it turns out to be.
                          nullable: true
                          type: string
                        semver:
                          description: Follow the highest tag in this range, such as `1.x` or `>=1.2 <2`.
                          nullable: true
                          type: string
                        tag:
                          nullable: true
                          type: string
                        url:
                          type: string
                      required:
                      - url
                      type: object
                    includeLocal:
                      description: With `clusters`, also gives a value for this cluster itself, as Argo CD does, unless one of the Secrets names it.
                      type: boolean
                    interval:
                      description: How often the repository is polled. Defaults to `1m`.
                      maxLength: 32
                      nullable: true
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    list:
                      description: The values themselves.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      type: array
                    name:
                      description: The variable by which expressions read the value.
                      maxLength: 63
                      pattern: ^[a-zA-Z][a-zA-Z0-9_]*$
                      type: string
                    secretRef:
                      description: A Secret with the credentials for the repository.
                      nullable: true
                      properties:
                        name:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: Defaults to the config's namespace. The config's identity must be allowed to read the object there.
                          maxLength: 63
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 8
                minItems: 1
                type: array
              maxDeletions:
                description: A change that drops more configs than this waits for `desiredconfig approve`. Defaults to 3.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              pauseUntil:
                description: Until this time the set writes no config. The configs themselves go on.
                format: date-time
                nullable: true
                type: string
              revisionHistoryLimit:
                description: How many revisions that became Ready are kept for rollbacks. Defaults to 5.
                format: uint32
                maximum: 100.0
                minimum: 0.0
                nullable: true
                type: integer
              serviceAccountName:
                description: |-
                  The ServiceAccount in this namespace that reads the generators and writes the configs. Without it, the operator
                  acts as itself in a trusted namespace, and as `default` anywhere else.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              stages:
                description: |-
                  A change of the template or of a remote source reaches these stages in order. A config is in the first stage that
                  it matches, or else in a last one.
                items:
                  description: Configs that get a change together.
                  properties:
                    maxConcurrent:
                      description: How many of the stage's configs may be updating at once, as a count or a percentage. Defaults to all.
                      nullable: true
                      x-kubernetes-int-or-string: true
                    maxUnavailable:
                      description: |-
                        How many of the stage's configs may be unreachable, suspended, paused or waiting for an approval or a window without
                        holding up the rollout, as a count or a percentage. Defaults to none.
                      nullable: true
                      x-kubernetes-int-or-string: true
                    soak:
                      description: How long the stage must have been Ready with a change before the next stage gets it, such as `10m`.
                      maxLength: 32
                      nullable: true
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    where:
                      description: |-
                        A CEL expression over the generators' names that selects the stage's configs. Without it, all are selected that
                        no earlier stage has.
                      nullable: true
                      type: string
                  type: object
                maxItems: 20
                type: array
              suspend:
                description: While this is true, the set neither checks nor writes its configs. The configs themselves go on.
                type: boolean
              template:
                description: A config's `metadata` (`name`, `labels` and `annotations`) and `spec`. In its strings, `${{ … }}` is CEL.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              where:
                description: A CEL expression over the generators' names. A combination for which it is false gets no config.
                nullable: true
                type: string
              windows:
                description: A rollout starts only inside an Allow window, if there is any, and never inside a Deny window.
                items:
                  description: A recurring span of time in which a change may start, or may not.
                  properties:
                    kind:
                      enum:
                      - Allow
                      - Deny
                      type: string
                    duration:
                      description: How long it stays open, such as `2h`.
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    schedule:
                      description: When the window opens, as a cron schedule of five fields, such as `0 22 * * MON-FRI`.
                      maxLength: 128
                      pattern: ^ *(@(hourly|daily|weekly|monthly|yearly)|((\*|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)(,((\*|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?))* +((\*|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)(,((\*|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?))* +((\*|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|\?|L)(,((\*|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|\?|L))* +((\*|(0?[1-9]|1[0-2]|(?i:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))(-(0?[1-9]|1[0-2]|(?i:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)))?)(/[1-9][0-9]?)?)(,((\*|(0?[1-9]|1[0-2]|(?i:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))(-(0?[1-9]|1[0-2]|(?i:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)))?)(/[1-9][0-9]?)?))* +((\*|([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT))(-([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT)))?)(/[1-9][0-9]?)?|\?|([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT))#[1-5L])(,((\*|([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT))(-([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT)))?)(/[1-9][0-9]?)?|\?|([0-7]|(?i:SUN|MON|TUE|WED|THU|FRI|SAT))#[1-5L]))*) *$
                      type: string
                    timeZone:
                      description: The IANA time zone of the schedule, such as `Europe/Berlin`. Defaults to UTC.
                      maxLength: 64
                      nullable: true
                      pattern: ^(UTC|GMT|[CEMW]ET|EST5EDT|CST6CDT|MST7MDT|PST8PDT|(Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Chile|Etc|Europe|Indian|Mexico|Pacific|US)(/[A-Za-z0-9_+-]+){1,2})$
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 20
                type: array
            required:
            - generators
            - template
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              approved:
                description: "What the config enforces while a change waits: the last content that was let through, and its rules."
                nullable: true
                properties:
                  by:
                    description: The user who approved it, if it needed that.
                    nullable: true
                    type: string
                  copy:
                    description: Where the cluster keeps a copy of that content.
                    nullable: true
                    properties:
                      account:
                        description: The ServiceAccount that the content was read as.
                        nullable: true
                        type: string
                      digest:
                        description: The digest of the copy. The copy contains a random salt, so the digest reveals no value.
                        type: string
                      hooks:
                        description: An opaque value that identifies the delete and rollback hooks in the copy, which can change within a revision.
                        nullable: true
                        type: string
                      parts:
                        description: The number of objects that hold the copy.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      reads:
                        description: An opaque value that identifies the objects that the content was made from. The copy lists them.
                        nullable: true
                        type: string
                      secret:
                        description: Whether those objects are Secrets. Otherwise they are ControllerRevisions.
                        type: boolean
                      slot:
                        description: Which of two places holds the copy. They alternate, so that the last copy stays complete until the next one is.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      version:
                        description: The version that the copy holds. It is an earlier one while the config may not write.
                        type: string
                      whole:
                        description: The copy has all of the revision's `patches`, `absent` and `staticPods`. Otherwise those of the spec stand in.
                        type: boolean
                    required:
                    - digest
                    - parts
                    - slot
                    - version
                    type: object
                  rules:
                    description: The fields of a spec that belong to no revision, and yet decide what is written.
                    properties:
                      allowEmpty:
                        type: boolean
                      createNamespace:
                        description: The namespace that is created if it is missing.
                        nullable: true
                        type: string
                      deleteOptions:
                        nullable: true
                        properties:
                          gracePeriodSeconds:
                            format: int64
                            minimum: 0.0
                            nullable: true
                            type: integer
                          propagationPolicy:
                            default: Background
                            enum:
                            - Background
                            - Foreground
                            - Orphan
                            type: string
                        type: object
                      handEditManagers:
                        items:
                          type: string
                        type: array
                      handEdits:
                        enum:
                        - Drift
                        - Keep
                        type: string
                      hooks:
                        type: boolean
                      ignore:
                        items:
                          properties:
                            managers:
                              description: Field managers whose fields are ignored.
                              items:
                                type: string
                              type: array
                            paths:
                              description: Paths as status prints them, such as `.spec.template.spec.containers[*].image`.
                              items:
                                type: string
                              type: array
                            target:
                              default: {}
                              description: Selects objects of the config. A field that is left out matches every object.
                              properties:
                                kind:
                                  nullable: true
                                  type: string
                                group:
                                  nullable: true
                                  type: string
                                name:
                                  nullable: true
                                  type: string
                                namespace:
                                  nullable: true
                                  type: string
                              type: object
                          type: object
                        type: array
                      prunePolicy:
                        enum:
                        - DeleteIfCreated
                        - Delete
                        - Orphan
                        type: string
                      restartOnChange:
                        nullable: true
                        type: boolean
                      takeOver:
                        type: boolean
                    required:
                    - allowEmpty
                    - handEdits
                    - hooks
                    - prunePolicy
                    - takeOver
                    type: object
                  version:
                    description: An opaque value that changes with the content.
                    type: string
                required:
                - rules
                - version
                type: object
              cluster:
                description: Identifies the other cluster that the objects are in, by the UID of its kube-system namespace.
                nullable: true
                type: string
              clusterServer:
                description: A digest of that cluster's address and certificate authority, as the operator last accepted them.
                nullable: true
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled, Drifted or SourceReady.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              corrections:
                description: The last ten corrections, newest first.
                items:
                  description: A correction of drift in one object.
                  properties:
                    kind:
                      type: string
                    drift:
                      items:
                        description: One field that differs. A string is shown as it is, anything else as JSON.
                        properties:
                          desired:
                            nullable: true
                            type: string
                          live:
                            nullable: true
                            type: string
                          manager:
                            description: The field manager that set the live value. The server records none for a removal.
                            nullable: true
                            type: string
                          path:
                            type: string
                        required:
                        - path
                        type: object
                      type: array
                    driftOmitted:
                      description: How many further differences were cut from `drift`.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    message:
                      description: Says what happened if `drift` cannot, for example that the object had been deleted.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    time:
                      type: string
                  required:
                  - kind
                  - name
                  - time
                  type: object
                type: array
              deleteHooks:
                description: The hook events that deleting the config has yet to go through. It is empty for a config with no delete hook.
                items:
                  enum:
                  - pre-install
                  - post-install
                  - pre-upgrade
                  - post-upgrade
                  - pre-rollback
                  - post-rollback
                  - pre-delete
                  - post-delete
                  - sync
                  - sync-fail
                  type: string
                type: array
              fetched:
                description: |-
                  Identifies the last good content of a config with remote sources. The values are opaque, and none is derived from a
                  secret value.
                nullable: true
                properties:
                  basis:
                    description: Identifies the spec, ConfigMaps and Secrets that the content was made from.
                    type: string
                  copy:
                    description: Where the cluster keeps a copy of that content.
                    nullable: true
                    properties:
                      account:
                        description: The ServiceAccount that the content was read as.
                        nullable: true
                        type: string
                      digest:
                        description: The digest of the copy. The copy contains a random salt, so the digest reveals no value.
                        type: string
                      hooks:
                        description: An opaque value that identifies the delete and rollback hooks in the copy, which can change within a revision.
                        nullable: true
                        type: string
                      parts:
                        description: The number of objects that hold the copy.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      reads:
                        description: An opaque value that identifies the objects that the content was made from. The copy lists them.
                        nullable: true
                        type: string
                      secret:
                        description: Whether those objects are Secrets. Otherwise they are ControllerRevisions.
                        type: boolean
                      slot:
                        description: Which of two places holds the copy. They alternate, so that the last copy stays complete until the next one is.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      version:
                        description: The version that the copy holds. It is an earlier one while the config may not write.
                        type: string
                      whole:
                        description: The copy has all of the revision's `patches`, `absent` and `staticPods`. Otherwise those of the spec stand in.
                        type: boolean
                    required:
                    - digest
                    - parts
                    - slot
                    - version
                    type: object
                  regenerated:
                    description: The last `desiredconfig.dev/regenerate-requested-at` that was carried out.
                    nullable: true
                    type: string
                  version:
                    description: This changes whenever a manifest does.
                    type: string
                required:
                - basis
                - version
                type: object
              history:
                description: The revisions, newest first.
                items:
                  description: |-
                    Each item may have these fields:

                    `approvedBy`: The user who approved the revision.

                    `changes`: The objects that the revision added, changed and dropped.

                    `content`: An opaque value that identifies the manifests. It is never derived from a secret value.

                    `extras`: The same for `patches`, `absent`, `staticPods` and `targetNamespace`.

                    `failureHooks`: The revision has `SyncFail` hooks that have yet to run. They do if it fails.

                    `hooks`: The hook events that have yet to finish, in order.

                    `id`: An opaque value that tells this revision from another of the same number, which a rename or a lost status can produce. Only a revision with hooks has one, and it changes with each rollback to the revision.

                    `kept`: The copy of the manifests that a rollback would restore. It is unset if the cluster has none.

                    `message`: Why the revision failed, or why the cluster has no copy of it.

                    `outcome`

                    `revision`: The revision's number. The first is 1.

                    `sources`: Up to ten of the sources that the revision came from.

                    `time`: When the operator first saw the revision.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              homeCluster:
                description: Identifies this cluster in the owner annotations of the objects in the other one.
                nullable: true
                type: string
              lastHandledReconcileAt:
                description: The last `desiredconfig.dev/reconcile-requested-at` that was carried out.
                nullable: true
                type: string
              lastHandledRollback:
                description: The last `desiredconfig.dev/rollback` that was carried out or refused.
                nullable: true
                type: string
              lastProgressTime:
                description: When the work that is under way last advanced. The progress deadline counts from this time.
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation that this status describes. It is -1 until the first reconcile.
                format: int64
                type: integer
              observedSources:
                description: The versions of `resourcesFrom` that this status describes.
                items:
                  properties:
                    kind:
                      description: "The type of the source: ConfigMap, Secret, Git, OCI, URL or Chart."
                      type: string
                    name:
                      description: The name of the object, or the URL of a remote without any credential.
                      type: string
                    namespace:
                      description: The namespace of the object, if the spec names one.
                      nullable: true
                      type: string
                    resourceVersion:
                      type: string
                    revision:
                      description: The commit, digest or chart version of a remote.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              pending:
                description: This is set while a change waits for an approval or a window.
                nullable: true
                properties:
                  changes:
                    description: The objects that the change adds, changes and drops.
                    type: string
                  content:
                    description: An opaque value that tells whether the same change still waits. It is never derived from a secret value.
                    type: string
                  id:
                    description: Stands for exactly this change, and reveals nothing of it.
                    type: string
                  reason:
                    description: What a change waits for. This is also the reason of the Ready condition.
                    enum:
                    - AwaitingApproval
                    - OutsideWindow
                    type: string
                  until:
                    description: When the next window lets the change start.
                    nullable: true
                    type: string
                required:
                - changes
                - id
                - reason
                type: object
              readyOfTotal:
                description: The summary as `kubectl get` prints it.
                type: string
              resources:
                description: "The inventory: every object that the config lists or still owns."
                items:
                  description: |-
                    Each item may have these fields:

                    `apiVersion`

                    `applied`: An opaque value that identifies the manifest that was last applied. It is never derived from a secret value.

                    `dataChangedAt`: For a ConfigMap or Secret, this is when its data last changed. For a workload, it is the latest such change among those that its pods use.

                    `drift`

                    `driftOmitted`: How many further differences were cut from `drift`.

                    `finished`: How a hook, or a Job that removes itself, ended.

                    `hookRun`: The revision and the event that a hook last ran for.

                    `keptOn`: This is set if an annotation of the manifest keeps the object only from pruning, or only when the config is deleted.

                    `kind`

                    `lent`: An opaque list of the declared fields that a controller owns because it rewrote them with an equivalent value.

                    `message`

                    `mutated`: The server or its admission changed a declared value when the manifest was applied.

                    `name`

                    `namespace`

                    `notRolled`: The workload's pods were not restarted for that change, and no edit has restarted them since.

                    `origin`: How the config came to own the object. It is unset while the config does not own it.

                    `prune`: The manifest's `desiredconfig.dev/prune` annotation, or `keep` if another tool's annotation says the same.

                    `readiness`

                    `rerunFor`: An opaque value for the last `reconcile --rerun` that ran this Job again.

                    `restored`: An opaque list of the declared empty values that corrections have put back, and how often.

                    `role`: This is set for an entry of `patches`, `absent` or `staticPods`.

                    `spared`: An opaque list of the undeclared fields that are not drift, because their manager set them before it counted as a person.

                    `sync`

                    `uid`

                    `unconfirmed`: The API server could not confirm the comparison with a dry run, so `sync` is the operator's own verdict.

                    `warning`: The API server's warnings from the last write of the object. They are also in `message`.

                    `wave`
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              revision:
                description: The number of the revision that is enforced now.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              rollback:
                description: This is set while an earlier revision is enforced.
                nullable: true
                properties:
                  cause:
                    type: string
                  from:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  to:
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - cause
                - from
                - to
                type: object
              stages:
                description: For a set, how far its rollout has come in each stage.
                items:
                  properties:
                    configs:
                      description: The names of the stage's configs.
                      items:
                        type: string
                      type: array
                    content:
                      description: An opaque value that identifies the content that `phase` and `readySince` are about.
                      type: string
                    message:
                      description: What the stage waits for.
                      type: string
                    phase:
                      enum:
                      - Waiting
                      - Updating
                      - Soaking
                      - Halted
                      - Done
                      type: string
                    ready:
                      description: How many of them are Ready with it.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    readySince:
                      description: Since when the stage has been Ready with that content. The soak counts from then.
                      nullable: true
                      type: string
                    updated:
                      description: How many of them have the newest content.
                      format: uint32
                      minimum: 0.0
                      type: integer
                  required:
                  - phase
                  - ready
                  - updated
                  type: object
                type: array
              summary:
                nullable: true
                properties:
                  drifted:
                    description: The number of objects that differ from their manifests or are missing.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  ready:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  total:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  updated:
                    description: For a set, the number of configs that have its newest content.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                required:
                - drifted
                - ready
                - total
                type: object
              waitingFor:
                description: The `dependsOn` and `waitFor` entries that do not hold yet.
                items:
                  type: string
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: DesiredConfigSet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
